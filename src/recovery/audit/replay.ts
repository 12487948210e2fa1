import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createTable } from '../../engines/create-table.js'
import type { Engine } from '../../engines/engine.js'
import { openEngine } from '../../engines/open-engine.js'
import { eventsAfter, foldInto, prepare } from '../../log/fold-page.js'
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
    while (this.#position < position) {
      const events = await eventsAfter(log.db, this.#position, position + 1)
      await prepare(this.#projection, events)
      await this.#engine.write((transaction) => foldInto(new RowCache(transaction), this.#projection, events))
      this.#position = events.at(-1)?.position ?? position
      await pause(this.#position / position)
    }
  }
}
