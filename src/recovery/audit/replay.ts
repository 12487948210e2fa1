import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createTable } from '../../engines/create-table.js'
import type { Engine } from '../../engines/engine.js'
import { openEngine } from '../../engines/open-engine.js'
import { readPage } from '../../log/event-queries.js'
import { decodeEvent } from '../../log/event-row.js'
import { lostRanges, undeclared } from '../../log/lost-ranges.js'
import { damagedEvent } from '../../log/payload.js'
import { RowCache } from '../../log/row-cache.js'
import type { Database, Projection } from '../../model/projection.js'
import type { Inspection } from './finding.js'

/** A projection, folded afresh into a private file. The log itself is not copied. */
export class Replay {
  readonly #inspection: Inspection
  readonly #projection: Projection
  readonly #engine: Engine
  #position = 0

  static async use<T>(
    inspection: Inspection,
    projection: Projection,
    work: (replay: Replay) => Promise<T>,
  ): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), 'session-journal-'))
    let engine: Engine | undefined
    try {
      const { lockWaitMs } = inspection.log.limits
      const scratch = await openEngine(join(folder, 'replay.db'), { readOnly: false, create: true, lockWaitMs })
      engine = scratch
      for (const table of projection.tables) await scratch.write(({ db }) => createTable(scratch, db, table))
      return await work(new Replay(inspection, projection, scratch))
    } finally {
      await engine?.close()
      await rm(folder, { recursive: true, force: true })
    }
  }

  private constructor(inspection: Inspection, projection: Projection, engine: Engine) {
    this.#inspection = inspection
    this.#projection = projection
    this.#engine = engine
  }

  get db(): Database {
    return this.#engine.reader
  }

  async advanceTo(position: number): Promise<void> {
    const { log, pause } = this.#inspection
    const declared = await lostRanges(log.db)
    while (this.#position < position) {
      const page = await readPage(log.db, { after: this.#position, before: position + 1 })
      for (const next of page.length > 0 ? page.map((row) => row.position) : [position + 1]) {
        const [missing] = undeclared({ from: this.#position + 1, to: next - 1 }, declared)
        if (missing) throw damagedEvent(missing.from, 'is missing')
        this.#position = Math.min(next, position)
      }
      const events = page.map(decodeEvent)
      await this.#engine.write(async (transaction) => {
        const rows = new RowCache(transaction)
        for (const event of events) this.#projection.want(rows, event)
        for (const event of events) await this.#projection.fold(rows, event)
        rows.save()
      })
      await pause(this.#position / position)
    }
  }
}
