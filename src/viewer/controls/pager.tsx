import type { VNode } from 'preact'
import type { Pages } from '../api/use-pages.js'

export function Pager({ of: { number, previous, next } }: { of: Pages<unknown> }): VNode | null {
  if (!previous && !next) return null
  return (
    <div class="pager">
      <button type="button" disabled={!previous} onClick={previous}>
        Previous
      </button>
      <span>Page {number}</span>
      <button type="button" disabled={!next} onClick={next}>
        Next
      </button>
    </div>
  )
}
