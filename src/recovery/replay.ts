import { check, checkOptions, is, WORK_RULES } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import { withSources } from './open-sources.js'
import { type RecoveryOptions, type RecoveryReport, recover } from './recover.js'

/**
 * Makes a new journal from backups or journals of either engine, merged. Events keep their ids, positions and hashes.
 * @param from Folders of backups, files of journals, or `postgres://` URLs.
 */
export async function replay(from: string | readonly string[], options: RecoveryOptions): Promise<RecoveryReport> {
  const until = (value: unknown): string | undefined =>
    is.integer(0)(value) && is.time(value) ? 'a position or an ISO 8601 time' : undefined
  checkOptions(options, { to: is.name, schema: is.text, until, ...WORK_RULES })
  check('to', options.to, is.name)
  const paths = [from].flat()
  if (paths.length === 0) throw invalidInput('Name at least one backup or journal to replay.')
  return withSources(paths, (sources) => recover(sources, options))
}
