import { openEnvelope } from './log/event-row.js'
import type { Log } from './log/log.js'
import { check, checkOptions, is, type Rule, WORK_RULES } from './model/check.js'
import { codeOf, invalidInput, JournalError, messageOf, toJournalError } from './model/journal-error.js'
import type { EventSource } from './recovery/event-source.js'
import { withSources } from './recovery/open-sources.js'
import { isRemote } from './recovery/places/is-remote.js'
import { type Addition, type RecoveryOptions, type RecoveryReport, recover } from './recovery/recover.js'
import { salvageFile } from './recovery/salvage/salvage.js'

const isPositionOrTime: Rule = (value) =>
  [is.integer(0), is.time].some((rule) => rule(value) === undefined) ? undefined : 'a position or an ISO 8601 time'

/**
 * Makes a new journal from backups or journals of either engine, merged. Events keep their ids, positions and hashes.
 * What remotes have beyond that is then taken in, as by a sync.
 * @param from Backups or remotes, in folders or at `s3://bucket/prefix`, files of journals, or `postgres://` URLs.
 */
export async function replay(from: string | readonly string[], options: RecoveryOptions): Promise<RecoveryReport> {
  checkOptions(options, { to: is.name, schema: is.text, until: isPositionOrTime, ...WORK_RULES })
  check('to', options.to, is.name)
  const paths = [from].flat()
  if (paths.length === 0) throw invalidInput('Name at least one backup or journal to replay.')
  const remotes: string[] = []
  for (const path of paths) {
    check('A backup or journal', path, is.name)
    if (await isRemote(path, options.signal).catch((error) => Promise.reject(toJournalError(error)))) remotes.push(path)
  }
  if (remotes.length > 0 && options.until !== undefined)
    throw invalidInput(
      "The events of a remote's machines have no one order to stop in. Replay one machine's journal or backup.",
    )
  const others = paths.filter((path) => !remotes.includes(path))
  const take = async (log: Log): Promise<Addition> =>
    (await import('./remote/replay.js')).takeRemotes(log, remotes, options)
  const add = remotes.length > 0 ? take : undefined
  const { FORMATS } = await import('./agents/agents.js')
  const build = (sources: EventSource[]): Promise<RecoveryReport> =>
    recover(sources, options, FORMATS, add).catch(async (error) => {
      if (codeOf(error) === 'internal_error') await throwIfMisshapen(sources)
      throw error
    })
  return withSources(others, build, options.signal)
}

/** Hashes can be right for an event that no release writes. Only a failure asks, so no event that folds is refused. */
async function throwIfMisshapen(sources: readonly EventSource[]): Promise<void> {
  const { checkEnvelope, checkMeta, isLocalType } = await import('./remote/check-event.js')
  for (const source of sources) {
    for await (const row of source.rows()) {
      try {
        if (isLocalType(row.type)) checkMeta(openEnvelope(row))
        else checkEnvelope(row, openEnvelope(row))
      } catch (error) {
        const message = `The event at position ${row.position} of ${source.name} cannot be replayed. ${messageOf(error)} Replay another copy, or stop before it.`
        throw new JournalError('journal_corrupt', message, error)
      }
    }
  }
}

export interface SalvageOptions extends Omit<RecoveryOptions, 'until'> {
  /** Backups, journals or other damaged copies, to fill the holes from. */
  with?: string | string[]
}

/** Builds a new journal from what the pages of a damaged journal, or of an agent's database, still hold. The file is only read. */
export async function salvage(file: string, options: SalvageOptions): Promise<RecoveryReport> {
  check('The damaged file', file, is.name)
  // Programs written for 0.1 may pass other options, so those are not refused.
  check('to', options?.to, is.name)
  const others = [options.with ?? []].flat()
  for (const other of others) check('with', other, is.name)
  const { to, schema, onProgress, signal } = options
  try {
    const { AGENTS, FORMATS } = await import('./agents/agents.js')
    return await salvageFile(file, others, { to, schema, onProgress, signal }, { agents: AGENTS, formats: FORMATS })
  } catch (error) {
    throw toJournalError(error)
  }
}
