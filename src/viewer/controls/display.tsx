import { type ComponentChildren, createContext, type VNode } from 'preact'
import { useContext, useState } from 'preact/hooks'
import { useKept } from '../navigation/place.js'
import { ago, counted, dateAndTime, legible, printed } from '../wording.js'
import { Marked, Sought, spansIn } from './marks.js'

export function Ago({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={dateAndTime(time)}>
      {ago(time)}
    </time>
  )
}

export type Definition = [term: ComponentChildren, description: ComponentChildren]

export function Definitions({ class: className, items }: { class: string; items: Definition[] }): VNode {
  return (
    <dl class={className}>
      {items.map(([term, description], index) => (
        <div key={index}>
          <dt>{term}</dt>
          <dd>{description}</dd>
        </div>
      ))}
    </dl>
  )
}

/** The name under which a fold and its long texts come back as they were, with Back, Forward and a reload. */
export const KeptAs = createContext<string | undefined>(undefined)

interface FoldProps {
  summary: ComponentChildren
  startsOpen?: boolean
  children: ComponentChildren
}

/** Its content enters the document only while it is open. */
export function Fold({ summary, startsOpen = false, children }: FoldProps): VNode {
  const [open, setOpen] = useKept(useContext(KeptAs), startsOpen)
  return (
    <details class="fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div class="fold-content">{children}</div>}
    </details>
  )
}

const FIRST_CHARACTERS = 8000

interface LongTextProps {
  text: string
  isJson?: boolean
  show: (portion: string) => VNode
}

/** A record may hold megabytes, so long text comes in growing portions. The first reaches the word that was sought. */
export function LongText({ text, isJson, show }: LongTextProps): VNode {
  const query = useContext(Sought)
  const name = useContext(KeptAs)
  const [first] = useState(() => FIRST_CHARACTERS + (spansIn(text, query, isJson)[0]?.start ?? 0))
  const [length, setLength] = useKept(name && `${name} ${text.length}`, first)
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
  const isJson = typeof value !== 'string'
  const show = (portion: string): VNode => (
    <pre class="code">{portion && <Marked text={portion} isJson={isJson} />}</pre>
  )
  return <LongText text={printed(value)} isJson={isJson} show={show} />
}
