import type { VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'

interface RenameFormProps {
  title: string
  onSave: (title: string) => void
  onCancel: () => void
}

export function RenameForm({ title, onSave, onCancel }: RenameFormProps): VNode {
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => input.current?.select(), [])

  function submit(event: Event): void {
    event.preventDefault()
    onSave(input.current?.value.trim() ?? '')
  }

  return (
    <form class="title-line" onSubmit={submit} onKeyDown={(event) => event.key === 'Escape' && onCancel()}>
      <input ref={input} aria-label="Title" defaultValue={title} required pattern=".*\S.*" />
      <button type="submit">Save</button>
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
    </form>
  )
}
