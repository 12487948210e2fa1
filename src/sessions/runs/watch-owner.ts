import type { Log } from '../../log/log.js'
import { Sleepers } from '../../log/sleepers.js'
import { ensure } from '../../model/ensure.js'
import type { RunKeeper } from './run-keeper.js'

const OWNER_CHECK_MS = 500

const readersByKeeper = new WeakMap<RunKeeper, Sleepers>()

/**
 * Calls `onGone` once the run's owner is dead, or only silent, and gives the function that ends the watch. A reader that
 * cannot write cannot mark the run, but must not wait for ever either. One check serves all of a journal's readers.
 */
export function watchOwner(
  log: Pick<Log, 'read'>,
  keeper: RunKeeper,
  { runId, until }: { runId: string; until: 'dead' | 'silent' },
  onGone: () => void,
): () => void {
  return ensure(readersByKeeper, keeper, () => readersOf(log, keeper)).add(`${until} ${runId}`, onGone)
}

function readersOf(log: Pick<Log, 'read'>, keeper: RunKeeper): Sleepers {
  async function check(): Promise<void> {
    const followed = readers.names.filter((name) => !keeper.owns(name.slice(name.indexOf(' ') + 1)))
    if (followed.length === 0) return
    await keeper.sweep()
    const living = (await keeper.openRuns()).filter(({ live }) => live)
    const notYet = new Set(
      living.flatMap(({ run, silent }) => [`dead ${run.key}`, ...(silent ? [] : [`silent ${run.key}`])]),
    )
    for (const name of followed) if (!notYet.has(name)) readers.wake(name)
  }
  // A check that fails says nothing of the owners. The log's own poll brings such a failure to the readers.
  const readers = new Sleepers(OWNER_CHECK_MS, () => log.read(check).catch(() => undefined))
  return readers
}
