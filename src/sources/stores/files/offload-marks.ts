import { type OffloadType, type SourceWatermark, sources } from '../../../../projections/sources.js'
import { NO_PAYLOAD } from '../../../log/event-row.js'
import type { Log } from '../../../log/log.js'
import { ownStream } from '../../../model/ids.js'
import { Intake } from './source-writer.js'

/** Comes before the removal, so that it precedes the events of any new file at the path. */
export function recordOffloads(log: Pick<Log, 'submit'>, removed: readonly SourceWatermark[]): Promise<void> {
  return record(log, 'source.offloaded', removed)
}

/** Takes the mark from those of these files that were offloaded. One that is back unchanged has no other event to do that. */
export function recordReturns(log: Pick<Log, 'submit'>, seen: readonly SourceWatermark[]): Promise<void> {
  const returned = seen.filter(({ detail }) => detail.offloaded)
  return record(log, 'source.returned', returned)
}

/** Not in the session's stream: where its files are changes nothing about a session, its sequence included. */
async function record(log: Pick<Log, 'submit'>, type: OffloadType, files: readonly SourceWatermark[]): Promise<void> {
  const intake = new Intake(log)
  for (const { sessionId, key, detail } of files) {
    const { source, path, host, root } = detail
    const draft = { stream: ownStream('sources'), sessionId, type, header: { source, path }, meta: { host, root } }
    intake.add(0, {
      bytes: 0,
      want: ({ rows }) => rows.want(sources, sessionId, key),
      async decide(commit): Promise<() => void> {
        const known = await commit.rows.get(sources, sessionId, key)
        const isNews = known && (type === 'source.offloaded') !== (known.detail.offloaded ?? false)
        if (isNews) await commit.emit({ ...draft, payload: NO_PAYLOAD })
        return () => undefined
      },
    })
    await intake.flushIfFull()
  }
  await intake.flush()
}
