import assert from 'node:assert/strict'
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { AGENTS } from '../../../src/agents/agents.js'
import { openJournal } from '../../../src/index.js'
import { isObject, tryParse } from '../../../src/model/json.js'
import type { Chance } from '../chance.js'
import { grow } from '../grow.js'
import { anyValue, mutateBytes, mutateValue, toJson } from '../mutate.js'
import { filesBelow, isDatabase, tablesOf } from '../samples.js'
import { type Target, unlessRefused } from '../target.js'

/** An agent's folder with damaged lines, documents and rows: a sync takes it, changes nothing there, and all of it can be read. */
export const stores: Target =
  ({ folder, words }) =>
  async (chance, home) => {
    const agent = chance.pick(AGENTS)
    cpSync(join(folder, 'homes', agent.name), home, { recursive: true })
    const files = filesBelow(home)
    const journal = await openJournal(':memory:')
    const sync = () => journal.sync(undefined, { discover: true })
    try {
      if (chance.oneIn(3)) await sync()
      for (const path of files.filter((path) => isDatabase(path) || chance.oneIn(2)))
        if (isDatabase(path)) mutateRows(chance, path, words[agent.name])
        else writeFileSync(path, mutatedFile(chance, readFileSync(path), words[agent.name], agent))
      const before = files.map((path) => readFileSync(path))
      for (const { message } of (await sync()).warnings) assert.doesNotMatch(message, BUG, agent.name)
      assert.ok(files.every((path, index) => readFileSync(path).equals(before[index])))
      for (const { id } of (await journal.sessions({ status: 'all', includeSubagents: true })).items) {
        await journal.session(id).transcript({ includeRewound: true })
        await journal.session(id).context({ as: chance.pick(['anthropic', 'openai', 'gemini', 'ai-sdk']) })
      }
      await journal.usage({ by: chance.pick(['day', 'model']) })
      await unlessRefused(() => journal.restore({ all: true, to: join(home, 'restored') }))
    } catch (error) {
      throw error.cause ?? error
    } finally {
      await journal.close()
    }
  }

/** What the runtime says of a mistake in the code, and a sync might pass on as the file's fault. */
const BUG = /Cannot (read prop|convert|destructure)|is not (a function|iterable)|call stack|Invalid (time|\w+ length)/

function mutatedFile(chance: Chance, bytes: Buffer, words: string[], agent): Buffer | string {
  const values = bytes.toString().trim().split('\n').map(tryParse)
  if (values.includes(undefined) || chance.oneIn(6)) return mutateBytes(chance, bytes, words)
  const grown = (value) => grow(chance, value, words, (record) => agent.read(record, {}))
  const more = values.length > 1 ? values.filter(isObject).map(grown) : []
  const lines = mutateValue(chance, [...values, ...more], words).map((value) => `${toJson(value)}\n`)
  return lines.join('')
}

/** SQLite lets any column hold any type. */
function mutateRows(chance: Chance, path: string, words: string[]): void {
  const db = new Sqlite(path)
  db.exec('pragma foreign_keys = off; pragma ignore_check_constraints = on; pragma synchronous = off')
  const tables = tablesOf(db)
  const cells = tables.flatMap(({ name, rows }) =>
    rows.flatMap((row) => Object.entries(row).map(([column, value]) => ({ name, column, value }))),
  )
  const documents = cells.filter(({ value }) => isObject(tryParse(value)))
  chance.some(5, () => {
    const { name, column, value } = chance.pick(documents.length > 0 && chance.oneIn(2) ? documents : cells)
    const json = tryParse(value)
    const other = isObject(json) && !chance.oneIn(4) ? mutateValue(chance, json, words) : anyValue(chance, words)
    const stored = chance.oneIn(5)
      ? chance.pick([null, Buffer.from('{}'), 2n ** 63n - 1n, Number.POSITIVE_INFINITY, chance.pick(cells).value])
      : ['string', 'number'].includes(typeof other)
        ? other
        : toJson(other)
    try {
      db.prepare(`update or ignore "${name}" set "${column}" = ? where "${column}" is ?`).run(stored, value)
    } catch (error) {
      // A strict table or a trigger may refuse the value.
      if (!(error instanceof Sqlite.SqliteError)) throw error
    }
  })
  db.close()
}
