import type { LoadedRow } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { finishMerges } from '../log/merges.js'
import { localPositionOf, originOf, pulledOrigin } from '../log/origins.js'
import type { EventRef, Origin } from '../model/event.js'
import { JournalError, throwIfAborted } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import type { WorkOptions } from '../model/progress.js'
import { isOmitted } from '../recovery/backup/segment.js'
import { writerOfEvent } from './copies.js'
import {
  type Head,
  isKnown,
  type KnownMachine,
  type Machine,
  Problem,
  problemOf,
  type RemoteWarning,
  warningOf,
} from './machines.js'
import { BackupReader, Diverged } from './read-backup.js'
import { finishRemovals } from './removals.js'
import { type Point, START } from './setting.js'
import { type Taken, takeIn, takenUpTo } from './take-in.js'

const BATCH_EVENTS = 500
const BATCH_BYTES = 4 * MIB
/** A commit is taken in whole, unless it claims to be larger than one write can be. */
const MOST_BATCHES_IN_COMMIT = 64
const MOST_REFUSALS = 100

/** What is wrong with the events themselves, and not with this journal. */
const FAULTS_OF_INPUT = ['invalid_input', 'limit_exceeded', 'journal_corrupt']

export interface PullOptions extends WorkOptions {
  signal: AbortSignal
  /** For a recovery: takes what came after events that no backup has, where a sync would wait for those. */
  passesOverMissing?: boolean
  /** Hears that a backup no longer has all that was taken from it up to a position, before its watermark moves. */
  onDiverged?(writer: string, position: number): Promise<void>
}

export interface Pulled {
  pulled: number
  warnings: RemoteWarning[]
}

export function hasNews({ head }: Machine, taken: ReadonlyMap<string, Taken>): boolean {
  return head !== undefined && head.position > 0 && head.hash !== startOf(head, taken).hash
}

/** A backup is read again once it has all the events that a replay went on without. */
function startOf({ writer, omits }: Head, taken: ReadonlyMap<string, Taken>): Taken {
  const start: Taken = taken.get(writer) ?? START
  const isFilled = start.gaps && Object.entries(start.gaps).every(([name, first]) => (omits[name] ?? 0) < first)
  return isFilled ? START : start
}

/**
 * Takes in what is new in the others' backups. Each has its writer's log in order, with an envelope wherever that
 * pulled an event. So to stop at an envelope until its event is here, and go on with another backup, is causal order.
 */
export async function pull(log: Log, others: readonly Machine[], options: PullOptions): Promise<Pulled> {
  const taken = await takenUpTo(log.db)
  const result: Pulled = { pulled: 0, warnings: [] }
  const progress = { done: 0, total: 0, unit: 'events' as const }
  const onRows = (count: number): void => {
    progress.done += count
    options.onProgress?.({ ...progress, total: Math.max(progress.done, progress.total) })
  }
  const intakes = others
    .filter(isKnown)
    .filter((machine) => hasNews(machine, taken))
    // A salvaged journal has gaps where the backup that it came from may have none.
    .sort((a, b) => a.head.lost.length - b.head.lost.length)
    .map((machine) => {
      const start = startOf(machine.head, taken)
      progress.total += Math.max(machine.head.position - start.position, 0)
      return new BackupIntake(log, machine, start, result, onRows, options)
    })

  for (let open = intakes; open.length > 0; ) {
    const before = progress.done
    for (const intake of open) await intake.run()
    open = open.filter(({ awaited }) => awaited)
    if (progress.done > before || open.length === 0) continue
    for (const intake of open) intake.reportWait(options.passesOverMissing)
    if (!options.passesOverMissing) break
    open[0]?.passOverAwaited()
  }
  const problems = [...(await finishMerges(log, options.signal)), ...(await finishRemovals(log, options.signal))]
  for (const message of problems) result.warnings.push({ kind: 'refused', message })
  return result
}

/** One backup on its way in. It holds one segment and one batch. */
class BackupIntake {
  /** The envelope that it has stopped at. */
  awaited: LoadedRow | undefined
  readonly #log: Log
  readonly #machine: KnownMachine
  readonly #reader: BackupReader
  readonly #result: Pulled
  readonly #onRows: (count: number) => void
  readonly #options: PullOptions
  readonly #batch: LoadedRow[] = []
  /** The journals whose missing events it no longer waits for. */
  readonly #givenUp = new Set<string>()
  readonly #told = new Set<string>()
  #gaps: Taken['gaps']
  #bytes = 0
  #rows: AsyncGenerator<LoadedRow>

  constructor(
    log: Log,
    machine: KnownMachine,
    start: Taken,
    result: Pulled,
    onRows: (count: number) => void,
    options: PullOptions,
  ) {
    this.#log = log
    this.#machine = machine
    this.#reader = new BackupReader(machine, log.limits)
    this.#result = result
    this.#onRows = onRows
    this.#options = options
    this.#gaps = start.gaps
    this.#rows = this.#read(start)
  }

  /** Goes on to the backup's end, to an envelope whose event is not here, or to a problem. */
  async run(): Promise<void> {
    try {
      for (let row = this.awaited ?? (await this.#next()); row; row = await this.#next()) {
        this.awaited = undefined
        if (isOmitted(row) && (await localPositionOf(this.#log.db, originOf(row))) === undefined) {
          if (this.#givenUp.has(originOf(row).journalId)) continue
          this.awaited = row
          break
        }
        this.#batch.push(row)
        this.#bytes += isOmitted(row) ? 0 : row.size
        const fill = Math.max(this.#batch.length / BATCH_EVENTS, this.#bytes / BATCH_BYTES)
        if (fill >= (row.position === row.commitEnd ? 1 : MOST_BATCHES_IN_COMMIT)) await this.#flush(this.#batch.length)
      }
      await this.#flush(this.#batch.length)
    } catch (error) {
      this.awaited = undefined
      this.#warn(problemOf(error))
    }
  }

  reportWait(isForGood: boolean | undefined): void {
    const name = pulledOrigin(this.awaited as LoadedRow)?.machine ?? 'another machine'
    if (isForGood) {
      const message = `The remote lacks events of ${name} that ${this.#machine.head.name} had taken in.`
      this.#tell({ kind: 'refused', machine: name, message })
    } else {
      const advice = `If ${name} is gone for good, move its folder out of the remote and sync on ${this.#machine.head.name}, which then sends them. Failing that, session-journal replay makes a new journal of all that is there.`
      this.#warn(new Problem('waiting', `They follow events of ${name} that have not arrived. ${advice}`))
    }
  }

  passOverAwaited(): void {
    const origin = pulledOrigin(this.awaited as LoadedRow) as Origin
    this.#givenUp.add(origin.journalId)
    this.#gaps = { [writerOfEvent(origin)]: origin.position, ...this.#gaps }
  }

  /** What is known already is skipped by its hash, so a backup that has another past now is simply read again. */
  async *#read(start: Point): AsyncGenerator<LoadedRow> {
    const { name, writer, position } = this.#machine.head
    try {
      if (position <= start.position) throw new Diverged()
      yield* this.#reader.rowsAfter(start)
    } catch (error) {
      if (!(error instanceof Diverged)) throw error
      const message = `The backup of ${name} no longer has events that were taken in from it. They stay here, and it is read again from its start.`
      this.#tell({ kind: 'refused', machine: name, message })
      await this.#options.onDiverged?.(writer, start.position)
      yield* this.#reader.rowsAfter(START)
    }
  }

  /** Before a problem, the whole commits that were read are still good. */
  async #next(): Promise<LoadedRow | undefined> {
    try {
      return (await this.#rows.next()).value ?? undefined
    } catch (error) {
      await this.#flush(this.#batch.findLastIndex(({ position, commitEnd }) => position === commitEnd) + 1)
      throw error
    }
  }

  async #flush(count: number): Promise<void> {
    throwIfAborted(this.#options.signal)
    const rows = this.#batch.splice(0).slice(0, count)
    this.#bytes = 0
    if (rows.length === 0) return
    const { writer: name, name: machine } = this.#machine.head
    const originAt = async (position: number): Promise<EventRef | undefined> => {
      const row = await this.#reader.rowAt(position).catch((error) => Promise.reject(problemOf(error)))
      return row && originOf(row)
    }
    const { taken, refused } = await takeIn(this.#log, rows, { name, machine, gaps: this.#gaps, originAt }).catch(
      (error) => {
        const isOfInput = error instanceof JournalError && FAULTS_OF_INPUT.includes(error.code)
        throw isOfInput ? new Problem('refused', error.message, error) : error
      },
    )
    this.#result.pulled += taken
    for (const message of refused)
      if (this.#told.size < MOST_REFUSALS) this.#tell({ kind: 'refused', machine, message })
    this.#onRows(rows.length)
  }

  #warn(problem: Problem): void {
    this.#tell(warningOf(this.#machine, problem))
  }

  #tell(warning: RemoteWarning): void {
    if (this.#told.size < this.#told.add(warning.message).size) this.#result.warnings.push(warning)
  }
}
