import type { SessionRow } from '../../projections/sessions.js'
import { asRead, type SourceState, type SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Agent } from '../agents/agent.js'
import { linesOf } from '../formats/slice-reader.js'
import { splitRecords } from '../formats/split-records.js'
import { ensure } from '../model/ensure.js'
import type { JsonObject } from '../model/json.js'
import { withoutGzip, withSlashes } from './paths.js'
import { readHead } from './stores/files/decoded-text.js'
import { firstRecords } from './stores/files/file-head.js'
import { bytesOf, FileHistories } from './stores/files/file-histories.js'
import type { Ingestion } from './stores/store-kind.js'

/** Asks the agents what a session does not resume without. */
export class NeedFinder {
  readonly #log: Ingestion['log']
  readonly #agents: readonly Pick<Agent, 'name' | 'needs'>[]
  readonly #histories: FileHistories
  #byFileId: Map<string | undefined, SourceWatermark[]> | undefined

  constructor(log: Ingestion['log'], agents: readonly Pick<Agent, 'name' | 'needs'>[]) {
    this.#log = log
    this.#agents = agents
    this.#histories = new FileHistories(log.db)
  }

  /** The ids of the sessions that this one needs, whether or not the journal has them. `paths` are those of the session's files. */
  sessionsOf({ format, cwd, parentId: id, relation }: SessionRow, paths: readonly string[]): string[] {
    const parent = id === null || relation === null ? undefined : { id, relation }
    const { needs } = this.#agents.find(({ name }) => name === format) ?? {}
    return needs?.sessions?.({ parent, cwd: cwd ?? undefined, paths: paths.map(withSlashes) }) ?? []
  }

  /** The id by which other files name this one as their base. */
  fileIdOf(path: string): string | undefined {
    return this.#agents.map(({ needs }) => needs?.base?.idOf(withoutGzip(withSlashes(path)))).find(Boolean)
  }

  /** The id of the base of a file on the disk, which need not be synced. */
  async baseOnDisk(path: string, signal: AbortSignal): Promise<string | undefined> {
    if (this.fileIdOf(path) === undefined) return undefined
    return readHead(path, this.#log.limits, signal, (head) => this.#baseIn(firstRecords(head, this.#log)[0]))
  }

  async baseInJournal(source: SourceWatermark): Promise<string | undefined> {
    if (this.fileIdOf(source.path as string) === undefined || asRead(source.detail).mode !== 'lines') return undefined
    const histories = this.#histories
    const [first] = await (source.detail.text ? histories.textExtentsOf(source) : histories.extentsOf(source))
    const [line] = first ? linesOf(await bytesOf(this.#log.db, first)) : []
    return this.#baseIn(line && splitRecords(line).found[0]?.record)
  }

  /** The copies of a file that the journal holds, of any host. */
  async sourcesWith(fileId: string): Promise<SourceWatermark[]> {
    if (!this.#byFileId) {
      this.#byFileId = new Map()
      for (const source of await listWatermarks<SourceState>(this.#log.db, 'source'))
        ensure(this.#byFileId, this.fileIdOf(source.path as string), () => []).push(source)
    }
    return this.#byFileId.get(fileId) ?? []
  }

  #baseIn(record: JsonObject | undefined): string | undefined {
    return record && this.#agents.map(({ needs }) => needs?.base?.namedIn(record)).find(Boolean)
  }
}
