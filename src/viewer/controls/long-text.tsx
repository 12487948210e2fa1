import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { counted, legible, printed } from '../wording.js'

const FIRST_CHARACTERS = 8000

/** A record may hold megabytes, so long text comes in growing portions. */
export function LongText({ text, show }: { text: string; show: (portion: string) => VNode }): VNode {
  const [length, setLength] = useState(FIRST_CHARACTERS)
  return (
    <>
      {show(legible(text.slice(0, length)))}
      {text.length > length && (
        <button type="button" class="more" onClick={() => setLength(length * 4)}>
          Show more ({counted(text.length - length, 'character')} left)
        </button>
      )}
    </>
  )
}

export function Code({ value }: { value: unknown }): VNode {
  return <LongText text={printed(value)} show={(portion) => <pre class="code">{portion}</pre>} />
}
