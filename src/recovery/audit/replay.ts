import { join } from 'node:path'
import { createTable } from '../../engines/create-table.js'
import type { Engine } from '../../engines/engine.js'
import { openEngine } from '../../engines/open-engine.js'
import { eventsAfter, foldInto, prepare } from '../../log/fold-page.js'
import { RowCache } from '../../log/row-cache.js'
import type { Database, Projection } from '../../model/projection.js'
import { inPrivateFolder } from '../../sources/private-folder.js'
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
    const { lockWaitMs } = inspection.log.limits
    return inPrivateFolder(async (folder) => {
      const engine = await openEngine(join(folder, 'replay.db'), { readOnly: false, create: true, lockWaitMs })
      try {
        for (const table of projection.tables) await engine.write(({ db }) => createTable(engine, db, table))
        return await work(new Replay(inspection, projection, engine))
      } finally {
        await engine.close()
      }
    })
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
