import type { PurgeResult } from '../../index.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import type { Output } from './output.js'

type Place = keyof PurgeResult['remaining']

const PLACES: Record<Place, string> = { files: 'file', forks: 'fork', sinks: 'sink', backups: 'backup' }

const PENDING =
  'is unreadable, but a program that is reading the journal keeps its bytes on disk. Close it, and purge again.'

/** Warns of what a purge could not erase, and gives the exit code that this calls for. */
export async function reportCopies(
  output: Output,
  results: ({ id: string } & Partial<PurgeResult>)[],
): Promise<ExitCode> {
  const warnings = results.flatMap(({ id, remaining, pending }) => [
    ...(Object.keys(PLACES) as Place[]).flatMap((place) =>
      (remaining?.[place] ?? []).map((copy) => `A copy of ${id} remains in the ${PLACES[place]} ${copy}`),
    ),
    ...(pending ? [`The session ${id} ${PENDING}`] : []),
  ])
  await output.flush()
  for (const warning of warnings) output.warn(warning)
  return warnings.length > 0 ? EXIT.needsPerson : EXIT.done
}
