import { runStream, runs } from '../../../projections/runs.js'
import { bodyOf } from '../../log/event-row.js'
import { check, checkOptions, is } from '../../model/check.js'
import type { Chunk } from '../../model/event.js'
import { canonicalJson } from '../../model/ids.js'
import { codeOf, messageOf } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { snapshot } from '../../model/snapshot.js'
import { APPEND_RULES, type AppendOptions, append } from '../append.js'
import { type AppendResult, Batch, countsIn, type Records } from '../batch.js'
import { chargeFor, emitCharge } from '../charges.js'
import { type SessionDecision, type SessionState, type SessionTarget, submit } from '../session-command.js'
import { type SessionWrite, WRITE_RULES, type WriteOptions } from '../session-write.js'
import { ChunkGroup } from './chunk-group.js'
import {
  asRun,
  checkTakesRecords,
  closeRun,
  cutRunShort,
  interruptRun,
  keepText,
  openRun,
  wasEndedByOwner,
} from './close-run.js'

const ERROR_LENGTH = 4000

/** What a run has under way is kept whatever became of its session meanwhile, short of a purge. */
const NOT_PURGED: SessionState[] = ['active', 'archived', 'deleted']

export interface ChunkOptions extends WriteOptions {
  /** What the chunk adds to the answer. A chunk that is a string is its own text. */
  text?: string
}

/** What a call to a model cost. */
export interface CostOptions extends WriteOptions {
  /** A `Usage` or a provider's own object. */
  usage?: object
  model?: string
}

const COST_RULES = { ...WRITE_RULES, usage: is.object, model: is.text }

/**
 * One turn of an agent's work, in the hands of the process that does it.
 *
 * Its owner sends a heartbeat each second. Any process that can write marks the runs of dead owners interrupted: when
 * it opens the journal, every two seconds, and in the commit of a write to their session. Until then `resume()` shows
 * their text without storing it. An owner in another container or on another machine counts as dead after
 * `limits.heartbeatMs` of silence, and so does one that is paused for that long. Its later writes fail with
 * `run_ended`.
 *
 * A partial answer never follows a later turn: another run's message, a prompt that came after the text began, or an
 * answer without a tool call. If the session goes on while the run still looks alive, the text is put before that turn
 * when the run ends. It is then `transcriptOnly`, since the model went on without it.
 */
export class Run {
  readonly id: string
  /** Aborted by a cancel or an interruption from any process, by a purge, and by `close()`. */
  readonly signal: AbortSignal
  readonly #target: SessionTarget
  readonly #onEnd: () => void
  /** The run's last call, if it is a `write` that is not on disk yet. */
  #waiting: { group: ChunkGroup; stored: Promise<void> } | undefined
  /** The size of chunks that joined a queued group. It is added to the next group's, so that the queue's limit holds. */
  #uncountedBytes = 0

  /** @internal */
  constructor(target: SessionTarget, id: string, signal: AbortSignal, onEnd: () => void) {
    this.#target = target
    this.id = id
    this.signal = signal
    this.#onEnd = onEnd
  }

  /**
   * Stores any JSON value as a piece of output, and resolves once it is on disk. Pieces that wait for the same commit
   * share an event, unless they have an `idempotencyKey` or an `expectedSequence`. An event takes about 500 bytes, so
   * do not await each small piece.
   */
  async write(chunk: unknown, options: ChunkOptions = {}): Promise<void> {
    checkOptions(options, { ...WRITE_RULES, text: is.string })
    check('A chunk', chunk, (value) => (value === undefined ? 'a JSON value' : undefined))
    const { log } = this.#target
    const piece = snapshot<Chunk>({ chunk, text: options.text }, 'run', log.limits)
    // A guard is about one call, and an event has room for one receipt.
    const isGuarded = options.idempotencyKey !== undefined || options.expectedSequence !== undefined
    log.checkWritable()
    if (!isGuarded && this.#waiting?.group.add(piece)) {
      this.#uncountedBytes += piece.json.length
      return this.#waiting.stored
    }
    const group = new ChunkGroup(piece)
    const call = isGuarded ? `write ${group.close().payload.canonicalHash}` : 'write'
    const decision = runWrite(this.#target.sessionId, this.id, call, async (write) => {
      const content = group.close()
      const index = (await openRun(write, this.id)).chunks + 1
      const header = group.count > 1 ? { index, count: group.count } : { index }
      await write.emit({ stream: runStream(this.id), type: 'run.written', header, ...content })
    })
    const stored = this.#submit(options, { bytes: piece.json.length + this.#uncountedBytes, ...decision })
    this.#uncountedBytes = 0
    this.#waiting = { group, stored }
    try {
      await stored
    } finally {
      if (this.#waiting?.group === group) this.#waiting = undefined
    }
  }

  /** Names what the run is doing, for other processes to see. */
  async setPhase(name: string, options: WriteOptions = {}): Promise<void> {
    check('A phase', name, is.name)
    checkOptions(options, WRITE_RULES)
    const decision = runWrite(this.#target.sessionId, this.id, `phase ${name}`, async (write) => {
      if ((await openRun(write, this.id)).phase === name) return
      await write.emit({ stream: runStream(this.id), type: 'run.phase_set', ...bodyOf({ phase: name }) })
    })
    await this.#submit(options, { bytes: name.length, ...decision })
  }

  /** Appends whole messages. A new or revised one of the assistant's supersedes the text written so far. */
  async append(records: Records, options: AppendOptions = {}): Promise<AppendResult> {
    checkOptions(options, APPEND_RULES)
    const batch = new Batch(records, options, this.#target.log)
    return this.#submit(options, {
      ...append(this.#target.sessionId, batch),
      decide: async (write) => {
        checkTakesRecords(await openRun(write, this.id))
        if (await batch.addsAnswer(write))
          await write.emit({ stream: runStream(this.id), type: 'run.superseded', ...bodyOf({}) })
        return batch.append(asRun(write, this.id))
      },
    })
  }

  /**
   * Ends the run with its last messages. Without a new one of the assistant's, the pending text becomes the answer. The
   * usage counts even when there is neither. It throws if the run was taken for dead, or its session deleted.
   */
  async finish(records: Records = [], options: AppendOptions = {}): Promise<void> {
    checkOptions(options, APPEND_RULES)
    const { log } = this.#target
    const given = new Batch(records, options, log)
    // Usage goes with an answer among the records, else with the text, else with the run's end.
    const { usage, model, charge } = given.hasAnswer ? { ...options, usage: undefined } : options
    const batch = usage ? new Batch(records, { ...options, usage: undefined }, log) : given
    const call = usage && defined({ model, usage: countsIn(usage) })
    await this.#submit(options, {
      when: batch.length > 0 ? ['active'] : NOT_PURGED,
      bytes: batch.bytes,
      describe: () => `finish ${this.id}\n${given.describe()}`,
      repeated: () => undefined,
      decide: async (write) => {
        const run = await openRun(write, this.id)
        if (batch.length > 0) checkTakesRecords(run)
        const keptText =
          !(await batch.addsAnswer(write)) &&
          (await keepText(write, run, run.status === 'running', { usage, model, charge }))
        await batch.append(asRun(write, this.id))
        const left = keptText ? undefined : call
        await closeRun(write, this.id, 'finished', {
          call: left,
          charge: left && charge !== false ? chargeFor(left, this.id) : undefined,
        })
      },
    })
    this.#onEnd()
  }

  /** Adds a call that no message carries to the ledger, whatever has become of the run and its session. */
  async charge(options: CostOptions & { usage: object }): Promise<void> {
    checkOptions(options, COST_RULES)
    const { usage, model, idempotencyKey } = options
    const charge = chargeFor({ model, usage: countsIn(usage) }, this.id)
    if (!charge) return
    // A purged session keeps no receipts.
    const name = idempotencyKey && `key ${idempotencyKey}`
    const decision = runWrite(this.#target.sessionId, this.id, `charge ${canonicalJson(charge)}`, (write) =>
      emitCharge(write, charge, name),
    )
    await this.#submit(options, { ...decision, when: [...NOT_PURGED, 'purged'] }, { withLease: false })
  }

  /**
   * Ends the run, and keeps its text as a partial answer. After `finish` or `fail` it does nothing, so it is safe in a
   * `catch`. The usage is charged also where the run was taken for dead, or its session purged. If the failure
   * cannot be stored, the run is interrupted after `limits.heartbeatMs`.
   */
  async fail(error: unknown, options: CostOptions = {}): Promise<void> {
    checkOptions(options, COST_RULES)
    const call = options.usage && defined({ model: options.model, usage: countsIn(options.usage) })
    const charge = call && chargeFor(call, this.id)
    const reason = messageOf(error).slice(0, ERROR_LENGTH)
    const description = call ? `fail ${reason}\n${canonicalJson(call)}` : `fail ${reason}`
    const decision = runWrite(this.#target.sessionId, this.id, description, async (write) => {
      const run = await write.commit.rows.get(runs, write.sessionId, this.id)
      if (run && run.endedAt === null) await cutRunShort(write, run, 'failed', { error: reason, call, charge })
      else if (charge && !(await wasEndedByOwner(write.commit, this.id)))
        await emitCharge(write, charge, `fail ${this.id}`)
    })
    try {
      await this.#submit(options, { ...decision, when: [...NOT_PURGED, 'purged'] }, { withLease: false })
    } catch (refusal) {
      // This is the owner's last call. If heartbeats went on, the run would stay open for as long as the process lives.
      if (!isRefusedByGuard(refusal)) this.#onEnd()
      throw refusal
    }
    this.#onEnd()
  }

  /** @internal For a server whose client has fallen silent. */
  async abandon(): Promise<void> {
    this.#onEnd()
    const interruption = runWrite(this.#target.sessionId, this.id, 'abandon', async ({ commit, sessionId }) => {
      const run = await commit.rows.get(runs, sessionId, this.id)
      if (run && run.endedAt === null) await interruptRun(commit, run)
    })
    await this.#submit({}, interruption, { withLease: false })
  }

  #submit<Result>(
    options: WriteOptions,
    decision: SessionDecision<Result>,
    { withLease = true } = {},
  ): Promise<Result> {
    // A later chunk must not overtake this call.
    this.#waiting = undefined
    return submit(withLease ? this.#target : { ...this.#target, leaseId: undefined }, options, decision)
  }
}

function isRefusedByGuard(error: unknown): boolean {
  return codeOf(error) === 'sequence_conflict' || codeOf(error) === 'idempotency_conflict'
}

/** A write to a run's own stream. It passes leases, and interrupts no other run. */
export function runWrite(
  sessionId: string,
  runId: string,
  call: string,
  decide: (write: SessionWrite) => Promise<void>,
): SessionDecision<void> {
  return {
    when: NOT_PURGED,
    ignoresOthersLease: true,
    leavesRunsAlone: true,
    describe: () => `${runId} ${call}`,
    repeated: () => undefined,
    want: (commit) => {
      commit.wantStream(runStream(runId))
      commit.rows.want(runs, sessionId, runId)
    },
    decide,
  }
}
