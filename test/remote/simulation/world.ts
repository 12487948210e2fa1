import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { enterScratchHome } from '../../../scripts/scratch-home.js'
import { type Journal, JournalError, openJournal } from '../../../src/index.js'
import { thisProcess } from '../../../src/sessions/process-identity.js'
import { allSessions, everything } from '../../support/answers.js'
import { transcriptPath, turn, uuid } from '../../support/claude-code.js'
import { outcomeOf, startCli } from '../../support/cli.js'
import { engines } from '../../support/engines.js'
import { useEndpoint } from '../../support/s3.js'
import { jsonl, scratch } from '../../support/scratch.js'
import { isSoak } from '../../support/soak.js'
import { Drive } from './drive.js'
import { interfere } from './interfere.js'
import {
  CHATS,
  CONVERSATIONS,
  expectKnown,
  expectModelled,
  type Fact,
  numberOf,
  secretOf,
  stateOf,
  TAGS,
  textOf,
} from './model.js'
import { MACHINES, pick, type Step } from './steps.js'

const KILLED = new URL('killed.js', import.meta.url).href
const SESSIONS = [...CHATS, ...CONVERSATIONS]
const KEPT = ['active', 'archived']
const [MINUTE, DAY] = [60_000, 86_400_000]

interface Machine {
  name: string
  home: string
  target: string
  place: string
  skewMs: number
  journal: Journal
  /** What it is sure to have. It may have more. */
  known: Set<Fact>
  written: Fact[]
}

/** The machines share a synced drive, or else a bucket behind a proxy. */
export interface Setting {
  key: string
  bucket?: { place: string; endpoint: string; proxy: { fault?: (request) => unknown } }
}

/** Three machines that take turns in this process, each with its own home, name, clock and journal. */
export class World {
  /** What happened, to be read after a failure. */
  readonly story: string[] = []
  readonly #setting: Setting
  readonly #drive = new Drive()
  readonly #machines: Machine[] = []
  readonly #facts: Fact[] = []
  /** What a sync that succeeded has put on the remote. */
  readonly #pushed = new Set<Fact>()
  /** Each conversation's lines, by their numbers, as any machine's file has had them. */
  readonly #versions = new Map<string, number[][]>(CONVERSATIONS.map((id) => [id, []]))
  /** A store refuses a request from a clock that is over 15 minutes off. */
  readonly #skews: number[]
  readonly #space = thisProcess().space
  #made = 0

  constructor(setting: Setting) {
    this.#setting = setting
    this.#skews = setting.bucket ? [0, -9 * MINUTE, 9 * MINUTE] : [0, -3 * DAY, 5 * MINUTE, 400 * DAY]
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true })
    onTestFinished(() => this.close())
  }

  async run(steps: Step[]): Promise<void> {
    while (this.#machines.length < MACHINES) this.#machines.push(await this.#newMachine())
    for (const step of steps) {
      const machine = this.#enter(this.#machines[step.machine])
      this.story.push(`${step.n} ${machine.name} ${step.action}`)
      await this[step.action](machine, step)
    }
    await this.#finish()
  }

  async close(): Promise<void> {
    for (const { journal } of this.#machines) await journal.close()
    thisProcess().space = this.#space
    vi.useRealTimers()
  }

  async append(machine: Machine, { n, choices }: Step): Promise<void> {
    const id = pick(CHATS, choices[0])
    const write = machine.journal.session(id).append([said(2 * n - 1), said(2 * n)], paid(2 * n))
    if (await this.#accepts(machine, id, write, ['archived', 'deleted', 'purged'])) this.#noteTurn(machine, id, n)
  }

  /** An agent takes a turn in its file. It begins a conversation only where no machine has yet. */
  async converse(machine: Machine, { n, choices }: Step): Promise<void> {
    const kept = await idsIn(machine, CONVERSATIONS, KEPT)
    const isNew = (id) => this.#versions.get(id).length === 0
    const id = pick(
      CONVERSATIONS.filter((id) => isNew(id) || kept.includes(id) || existsSync(fileOf(machine, id))),
      choices[0],
    )
    if (!id) return
    const path = fileOf(machine, id)
    if (kept.includes(id) && (choices[1] % 4 > 0 || !existsSync(path))) await this.#restore(machine, id)
    const last = linesOf(path).at(-1)
    const prompt = turn(2 * n - 1, textOf(2 * n - 1), { sessionId: id, parentUuid: last ? uuid(last) : null })
    const answer = turn(2 * n, textOf(2 * n), { sessionId: id })
    answer.message.usage.input_tokens = 2 * n
    mkdirSync(dirname(path), { recursive: true })
    appendFileSync(path, jsonl([prompt, answer]))
    const isPurged = (await machine.journal.session(id).info())?.status === 'purged'
    await machine.journal.sync(undefined, { discover: true })
    if (isPurged) return
    this.#versions.get(id).push(linesOf(path))
    this.#noteTurn(machine, id, n)
  }

  async restore(machine: Machine, { choices }: Step): Promise<void> {
    const id = pick(await idsIn(machine, CONVERSATIONS, KEPT), choices[0])
    if (id) await this.#restore(machine, id)
  }

  async #restore(machine: Machine, id: string): Promise<void> {
    const before = linesOf(fileOf(machine, id))
    const { conflicts, warnings } = await machine.journal.restore({ ids: [id] })
    const after = linesOf(fileOf(machine, id))
    this.#tell(`${id} from [${before}] to [${after}]`)
    expect(after.length, 'the restored lines').toBeGreaterThan(0)
    expect(after.slice(0, before.length), 'the lines that the file had').toEqual(before)
    expect(this.#versions.get(id), 'the versions of the file').toContainEqual(after)
    if (!this.#hasDiverged(id)) expect(conflicts, JSON.stringify(warnings)).toEqual([])
  }

  rename(machine: Machine, { n, choices }: Step): Promise<void> {
    const title = `Title ${n}`
    return this.#set(machine, choices, KEPT, (session) => ['title', title, session.update({ title })])
  }

  tag(machine: Machine, { choices }: Step): Promise<void> {
    const tag = pick(TAGS, choices[1])
    return this.#set(machine, choices, KEPT, (session, { tags }) =>
      tags.includes(tag)
        ? [tag, false, session.update({ removeTags: [tag] })]
        : [tag, true, session.update({ addTags: [tag] })],
    )
  }

  archive(machine: Machine, { choices }: Step): Promise<void> {
    return this.#set(machine, choices, KEPT, (session, { status }) =>
      status === 'active' ? ['archived', true, session.archive()] : ['archived', false, session.unarchive()],
    )
  }

  delete(machine: Machine, { choices }: Step): Promise<void> {
    return this.#set(machine, choices, [...KEPT, 'deleted'], (session, { status }) =>
      status === 'deleted' ? ['deleted', false, session.undelete()] : ['deleted', true, session.delete()],
    )
  }

  async rewind(machine: Machine, { n, choices }: Step): Promise<void> {
    const id = pick(await idsIn(machine, CHATS, ['active']), choices[0])
    if (!id) return
    const session = machine.journal.session(id)
    const shown = (await session.transcript()).items.map(numberOf)
    if (shown.length === 0) return
    const at = choices[1] % shown.length
    await session.rewind({ from: `m${shown[at]}`, append: said(2 * n), ...paid(2 * n) })
    this.#note(machine, { session: session.id, kept: shown.slice(0, at), rewound: shown.slice(at) })
    this.#note(machine, { session: session.id, message: 2 * n, isAnswer: true })
  }

  async erase(machine: Machine, { choices }: Step): Promise<void> {
    const id = pick(await idsIn(machine, SESSIONS, KEPT), choices[0])
    if (!id) return
    const session = machine.journal.session(id)
    const { items } = await session.transcript({ includeRewound: true })
    const readable = items.filter(({ text }) => !text.includes('*'))
    if (readable.length === 0) return
    const message = pick(readable, choices[1])
    const way = pick(['text', 'text and files', 'message'], choices[2])
    if (way === 'message') await session.erase({ messageIds: [message.id] })
    else await machine.journal.erase({ text: secretOf(numberOf(message)), files: way !== 'text', yes: true })
    this.#note(machine, { session: session.id, erased: numberOf(message), isWhole: way === 'message' })
    this.#tell(`as ${way}`)
  }

  async purge(machine: Machine, { choices }: Step): Promise<void> {
    const id = pick(await idsIn(machine, SESSIONS, [...KEPT, 'deleted']), choices[0])
    if (!id) return
    await machine.journal.session(id).purge()
    this.#note(machine, { session: id, purged: true })
  }

  async sync(machine: Machine): Promise<{ pushed: number; pulled: number }> {
    if (!this.#setting.bucket) this.#drive.deliver(machine.place)
    const report = await machine.journal.remote.sync()
    expect(report.warnings).toEqual([])
    for (const fact of machine.written) this.#pushed.add(fact)
    for (const fact of this.#pushed) machine.known.add(fact)
    this.#tell(`pushed ${report.pushed}, pulled ${report.pulled}`)
    await this.#afterSync(machine)
    return report
  }

  /** What has not arrived whole is waited for, and holds back nothing that this machine has to send. */
  async syncHalfDelivered(machine: Machine, { choices }: Step): Promise<unknown> {
    if (this.#setting.bucket) return this.sync(machine)
    let state = choices[0] + 1
    this.#drive.deliver(machine.place, () => {
      state = (state * 48_271) % 2_147_483_647
      return pick([0, 0, 0.001, 0.5, 0.99, 1, 1, 1], state)
    })
    const { pushed, pulled, warnings } = await machine.journal.remote.sync()
    expect(warnings.filter(({ kind }) => kind !== 'waiting')).toEqual([])
    for (const fact of machine.written) this.#pushed.add(fact)
    this.#tell(`pushed ${pushed}, pulled ${pulled}`)
    return this.#afterSync(machine)
  }

  /** One call fails, before or after it took effect. Then the sync goes on if it can, or is stopped there. */
  async syncWithFault(machine: Machine, { choices }: Step): Promise<void> {
    const fault = pick(['failed write', 'lost reply', 'failed read'], choices[0])
    const stopped = new AbortController()
    let left = choices[1] % (fault === 'failed read' ? 12 : 3)
    const strikes = (isWrite) => {
      if (isWrite === (fault === 'failed read') || left-- !== 0) return false
      if (choices[2] % 2) setImmediate(() => stopped.abort())
      this.#tell(`${fault}${choices[2] % 2 ? ', and stopped' : ''}`)
      return true
    }
    const { bucket } = this.#setting
    if (bucket) {
      const way = fault === 'lost reply' ? 'lose' : pick(['drop', 403, 503], choices[2])
      bucket.proxy.fault = ({ method }) => strikes(method !== 'GET') && way
    } else this.#drive.deliver(machine.place)
    const undo = interfere(machine.place, async (call, isWrite) => {
      if (!strikes(isWrite)) return call()
      if (fault === 'lost reply') await call()
      throw Object.assign(new Error('EIO: i/o error'), { code: 'EIO', syscall: isWrite ? 'rename' : 'read' })
    })
    try {
      const { warnings } = await machine.journal.remote.sync({ signal: stopped.signal })
      if (warnings.length === 0) for (const fact of machine.written) this.#pushed.add(fact)
    } catch (error) {
      if (left >= 0 || !(error instanceof JournalError)) throw error
    } finally {
      undo()
      if (bucket) bucket.proxy.fault = undefined
    }
    await this.#afterSync(machine)
  }

  /** At full size the command is killed, in a process of its own. The quick suite only stops the call. */
  async syncKilled(machine: Machine, step: Step): Promise<void> {
    const [calls, delay] = step.choices
    if (isSoak) await this.#killSync(machine, calls % 10, pick([0, 0, 2, 5, 10, 30], delay))
    else await this.syncWithFault(machine, { ...step, choices: [calls, delay, 1] })
    await this.reopen(machine)
    await this.#afterSync(machine)
  }

  setClock(machine: Machine, { choices }: Step): void {
    machine.skewMs = pick(this.#skews, choices[0])
    this.#tell(`${machine.skewMs} ms off`)
  }

  async reopen(machine: Machine): Promise<void> {
    await machine.journal.close()
    machine.journal = await openJournal(machine.target)
  }

  /** It syncs, writes once more, and is gone in the middle of its next sync. A new one takes its place. */
  async lose(machine: Machine, step: Step): Promise<void> {
    await this.sync(machine)
    const session = `last-words-${step.n}`
    await machine.journal.session(session).append(said(2 * step.n), paid(2 * step.n))
    this.#facts.push({ session, message: 2 * step.n, isAnswer: true, isUnsure: true, saw: new Set() })
    await this.syncKilled(machine, step)
    await machine.journal.close()
    rmSync(machine.home, { recursive: true })
    this.#machines[step.machine] = await this.#newMachine()
  }

  async #killSync({ journal, place, skewMs, target }: Machine, calls: number, delayMs: number): Promise<void> {
    const { bucket } = this.#setting
    await journal.close()
    if (!bucket) this.#drive.deliver(place)
    const env = { NODE_OPTIONS: `--import=${KILLED}`, KILLED: JSON.stringify({ place, skewMs, calls, delayMs }) }
    const child = startCli(['--journal', target, 'remote', 'sync'], { env })
    let left = 2 * calls
    if (bucket) bucket.proxy.fault = () => void (left-- === 0 && setTimeout(() => child.kill('SIGKILL'), delayMs))
    const { status, stderr } = await outcomeOf(child)
    if (bucket) bucket.proxy.fault = undefined
    expect(child.signalCode ?? status, stderr).toBeOneOf(['SIGKILL', 0])
    this.#tell(child.signalCode ?? 'ended first')
  }

  async #finish(): Promise<void> {
    await this.#settle()
    for (const machine of this.#machines) {
      this.story.push(`${machine.name} restores all`)
      await this.#enter(machine).journal.restore({ all: true })
      await machine.journal.sync(undefined, { discover: true })
    }
    // A newcomer shows that the remote itself has everything, and gives out nothing that was removed.
    this.#machines.push(await this.#newMachine())
    await this.#settle()
    await this.#machines.at(-1).journal.restore({ all: true })

    const state = await stateOf(this.#machines[0].journal)
    expectModelled(state, this.#facts)
    for (const machine of this.#machines) {
      this.story.push(`${machine.name} is compared`)
      const { journal } = this.#enter(machine)
      expect(await stateOf(journal)).toEqual(state)
      await this.#expectRemoved(machine)
      this.#expectFiles(machine, state.sessions)
      await this.#expectSound(machine, state.sessions)
      this.story.push(`${machine.name} rebuilds`)
      await journal.rebuild()
      expect(await stateOf(journal)).toEqual(state)
      expect(await this.sync(machine)).toMatchObject({ pulled: 0 })
    }
  }

  /** Syncs all in turn until none has news, which must be soon. */
  async #settle(): Promise<void> {
    for (let round = 1, news = 1; news > 0; round++) {
      expect(round, 'the rounds until no machine has news').toBeLessThan(6)
      news = 0
      for (const machine of this.#machines) {
        this.story.push(`${machine.name} syncs`)
        const { pushed, pulled } = await this.sync(this.#enter(machine))
        news += pushed + pulled
      }
    }
  }

  async #expectRemoved({ journal }: Machine): Promise<void> {
    const events = await everything((page) => journal.events(page))
    const stored = JSON.stringify(events, (_, value) => (value?.type === 'Buffer' ? `${Buffer.from(value)}` : value))
    const purged = this.#facts.filter((fact) => fact.purged).map(({ session }) => session)
    for (const { session, message, erased } of this.#facts) {
      const gone = erased ?? (purged.includes(session) ? message : undefined)
      if (!gone) continue
      expect(stored.includes(secretOf(gone)), `message ${gone} of ${session} is in the log`).toBe(false)
      expect((await journal.search(secretOf(gone))).items).toEqual([])
    }
  }

  /** Where only one machine at a time went on, each has the whole file. */
  #expectFiles(machine: Machine, sessions): void {
    for (const [id, versions] of this.#versions) {
      if (!KEPT.includes(sessions[id]?.status) || this.#hasDiverged(id)) continue
      expect(linesOf(fileOf(machine, id)), `the file of ${id}`).toEqual(versions.at(-1))
    }
  }

  /** An audit names the conversations that went on at two machines, and has no other fault to find. */
  async #expectSound({ journal }: Machine, sessions): Promise<void> {
    const diverged = CONVERSATIONS.filter((id) => this.#hasDiverged(id))
    const { items } = await journal.audit({ deep: true })
    const isExpected = ({ kind, sessionId }) => kind === 'source_diverged' && diverged.includes(sessionId)
    expect(items.filter((item) => item.category !== 'note' && !isExpected(item))).toEqual([])
    const named = items.filter(isExpected).map(({ sessionId }) => sessionId)
    expect(named).toEqual(expect.arrayContaining(diverged.filter((id) => sessions[id].status === 'active')))
  }

  #hasDiverged(id: string): boolean {
    const versions = this.#versions.get(id)
    return versions.some((version) => version.some((line, index) => versions.at(-1)[index] !== line))
  }

  async #afterSync(machine: Machine): Promise<void> {
    if (!this.#setting.bucket) this.#drive.collect(machine.place)
    expectKnown(await stateOf(machine.journal), machine.known)
  }

  async #newMachine(): Promise<Machine> {
    const index = this.#made++
    const { bucket } = this.#setting
    const machine = {
      name: 'ABCDE'[index],
      home: join(scratch(), `user${index}`),
      target: (index === 1 ? engines.at(-1) : engines[0]).target(),
      place: bucket?.place ?? scratch(),
      skewMs: pick(this.#skews, index),
      known: new Set(),
      written: [],
    } as Machine
    mkdirSync(machine.home)
    this.#enter(machine).journal = await openJournal(machine.target)
    if (!bucket) this.#drive.deliver(machine.place)
    await machine.journal.remote.add(machine.place)
    if (!bucket) this.#drive.collect(machine.place)
    return machine
  }

  #enter(machine: Machine): Machine {
    const { key, bucket } = this.#setting
    enterScratchHome(machine.home)
    if (bucket) useEndpoint(bucket.endpoint)
    Object.assign(process.env, { SESSION_JOURNAL_HOST: machine.name, SESSION_JOURNAL_KEY: key })
    // A process notes its machine's name once, and judges by it whether a killed child was on this machine.
    thisProcess().space = this.#space.replace(/^[^,]*/, machine.name)
    vi.setSystemTime(vi.getRealSystemTime() + machine.skewMs)
    return machine
  }

  /** Changes a field of a session that this machine has in one of these statuses. */
  async #set(machine: Machine, [choice]: number[], statuses: string[], change): Promise<void> {
    const id = pick(await idsIn(machine, SESSIONS, statuses), choice)
    if (!id) return
    const session = machine.journal.session(id)
    const [field, value, write] = change(session, await session.info())
    await write
    this.#note(machine, { session: session.id, field, value })
  }

  /** A write may be refused only for the session's status. */
  async #accepts({ journal }: Machine, id: string, write: Promise<unknown>, refusing: string[]): Promise<boolean> {
    try {
      await write
      return true
    } catch (error) {
      if (!refusing.includes((await journal.session(id).info())?.status)) throw error
      return false
    }
  }

  #noteTurn(machine: Machine, session: string, n: number): void {
    this.#note(machine, { session, message: 2 * n - 1 })
    this.#note(machine, { session, message: 2 * n, isAnswer: true })
  }

  #note(machine: Machine, write: Omit<Fact, 'saw'>): void {
    const fact = { ...write, saw: new Set(machine.known) }
    this.#facts.push(fact)
    machine.written.push(fact)
    machine.known.add(fact)
    this.#tell(JSON.stringify(write))
  }

  #tell(detail: string): void {
    this.story.push(`${this.story.pop()}; ${detail}`)
  }
}

const said = (n: number) => ({ id: `m${n}`, role: n % 2 ? 'user' : 'assistant', content: textOf(n) })

const paid = (n: number) => ({ model: 'model-a', usage: { inputTokens: n, outputTokens: 1 } })

const fileOf = ({ home }: Machine, id: string) => transcriptPath(join(home, '.claude'), id)

/** Those of the ids that the machine has in one of these statuses. */
async function idsIn({ journal }: Machine, ids: string[], statuses: string[]): Promise<string[]> {
  const sessions = await allSessions(journal)
  return ids.filter((id) => sessions.some((session) => session.id === id && statuses.includes(session.status)))
}

function linesOf(path: string): number[] {
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []
  return lines.map((line) => numberOf({ id: JSON.parse(line).uuid }))
}
