import type { VNode } from 'preact'
import { journal } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { Ago } from '../controls/ago.js'
import type { LiveSession } from '../sessions/use-live-session.js'
import { legible } from '../wording.js'
import { Markdown } from './markdown.js'

const MISHAPS: Record<string, string> = { failed: 'failed', cancelled: 'was cancelled', interrupted: 'was interrupted' }

/** The answers being written, or how the last run went wrong. */
export function Runs({ sessionId, live }: { sessionId: string; live: LiveSession }): VNode {
  const last = useLoaded(sessionId, () => journal.runs({ sessionId, limit: 1 }), live.revision).value?.items[0]
  const mishap = last && MISHAPS[last.status]
  return (
    <>
      {mishap && (
        <p class="divider warn">
          <span>
            The last run {mishap} {last.endedAt && <Ago time={last.endedAt} />}
            {last.error && `: ${last.error}`}
          </span>
        </p>
      )}
      {Object.entries(live.drafts).map(([stream, { text, phase }]) => (
        <article key={stream} class="message assistant draft" aria-busy="true">
          <header>
            <b>Assistant</b>
            <span class="badge good">{phase ?? 'running'}</span>
          </header>
          <Markdown text={legible(text)} isDraft />
        </article>
      ))}
    </>
  )
}
