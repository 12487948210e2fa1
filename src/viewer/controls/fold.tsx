import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'

interface FoldProps {
  summary: ComponentChildren
  startsOpen?: boolean
  children: ComponentChildren
}

/** Its content enters the document only while it is open. */
export function Fold({ summary, startsOpen = false, children }: FoldProps): VNode {
  const [open, setOpen] = useState(startsOpen)
  return (
    <details class="fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div class="fold-content">{children}</div>}
    </details>
  )
}
