import type { ComponentChildren, VNode } from 'preact'
import { useConnection } from '../api/connection.js'
import type { Loaded, Pages } from '../api/use-loaded.js'

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  )
}

export function Failure({ error, onRetry }: { error: Error; onRetry?: () => void }): VNode {
  return (
    <div class="failure" role="alert">
      <span>{error.message}</span>
      {onRetry && (
        <button type="button" onClick={onRetry}>
          Try again
        </button>
      )}
    </div>
  )
}

/** Says that something is on its way, or why it is not. */
export function Progress({ of: { value, error, reload } }: { of: Loaded<unknown> }): VNode | null {
  const connection = useConnection()
  if (connection === 'lost' || connection === 'locked')
    return value === undefined ? <p class="loading">Waiting for the server…</p> : null
  if (error) return <Failure error={error} onRetry={reload} />
  return value === undefined ? <p class="loading">Loading…</p> : null
}

export function Pager({ of: { number, previous, next } }: { of: Pages<unknown> }): VNode | null {
  if (!previous && !next) return null
  return (
    <div class="pager remark">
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
