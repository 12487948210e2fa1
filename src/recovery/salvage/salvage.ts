import { statSync } from 'node:fs'
import { check, is } from '../../model/check.js'
import { JournalError, toJournalError } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import type { EventSource } from '../event-source.js'
import { withSources } from '../open-sources.js'
import { type RecoveryOptions, type RecoveryReport, recover } from '../recover.js'
import { type DamagedCopy, withCopy } from './damaged-copy.js'
import { salvageHermes } from './hermes/salvage-hermes.js'
import { withScannedSource } from './scanned-source.js'

export interface SalvageOptions extends Omit<RecoveryOptions, 'until'> {
  /** Backups, journals or other damaged copies, to fill the holes from. */
  with?: string | string[]
}

/** Builds a new journal from what the pages of a damaged journal or Hermes `state.db` still hold. The file is only read. */
export async function salvage(file: string, options: SalvageOptions): Promise<RecoveryReport> {
  const others = [options?.with ?? []].flat()
  check('The damaged file', file, is.name)
  check('to', options?.to, is.name)
  for (const other of others) check('with', other, is.name)
  const { to, schema, onProgress, signal } = options
  const recovery = { to, schema, onProgress, signal }
  try {
    return await withCopy(file, (copy) =>
      withScannedSource(copy, recovery, (source) =>
        source
          ? withOthers(others, recovery, (sources) => recover([source, ...sources], recovery))
          : asHermes(copy, others, recovery),
      ),
    )
  } catch (error) {
    throw toJournalError(error)
  }
}

async function asHermes(copy: DamagedCopy, others: string[], options: RecoveryOptions): Promise<RecoveryReport> {
  const report = await salvageHermes(copy, options)
  if (!report) throw nothingFound(copy.name)
  for (const other of others)
    report.warnings.push(`${other} was not used: only a journal can be filled from another input.`)
  return report
}

/** A file is always scanned, since damage does not show until it is read. */
function withOthers<T>(
  [path, ...rest]: string[],
  options: WorkOptions,
  work: (sources: EventSource[]) => Promise<T>,
): Promise<T> {
  if (path === undefined) return work([])
  const goOn = (opened: EventSource[]): Promise<T> =>
    withOthers(rest, options, (sources) => work([...opened, ...sources]))
  if (path.includes('://') || !statSync(path, { throwIfNoEntry: false })?.isFile()) return withSources([path], goOn)
  return withCopy(path, (copy) =>
    withScannedSource(copy, options, (source) => (source ? goOn([source]) : Promise.reject(nothingFound(copy.name)))),
  )
}

function nothingFound(name: string): JournalError {
  const message = `Nothing in ${name} can be salvaged, so no journal was made. Check the path, or run: session-journal replay <backup> --to <new journal>`
  return new JournalError('journal_corrupt', message)
}
