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
import { corpusOf, filesBelow, isDatabase, tablesOf } from '../samples.js'
import { type Target, unlessRefused } from '../target.js'

/** An agent's folder with damaged lines, documents and rows: a sync takes it, changes nothing there, and all of it can be read. */
export const stores: Target = (seeds) => {
  const { folder, words } = seeds
  const agents = AGENTS.map((agent) => ({ agent, corpus: corpusOf(agent, seeds) }))
  return async (chance, home, index) => {
    const { agent, corpus } = chance.pick(agents)
    const anyRecord = () =>
      grow(chance, chance.pick(corpus(index ** 2)), words[agent.name], (record) => agent.read(record, {}))
    cpSync(join(folder, 'homes', agent.name), home, { recursive: true })
    const files = filesBelow(home)
    const journal = await openJournal(':memory:')
    const sync = () => journal.sync(undefined, { discover: true })
    try {
      if (chance.oneIn(3)) await sync()
      for (const path of files.filter((path) => isDatabase(path) || chance.oneIn(2)))
        if (isDatabase(path)) mutateRows(chance, path, words[agent.name])
        else writeFileSync(path, mutatedFile(chance, readFileSync(path), words[agent.name], anyRecord))
      const before = files.map((path) => readFileSync(path))
      for (const { message } of (await sync()).warnings) assert.doesNotMatch(message, BUG, agent.name)
      assert.ok(files.every((path, index) => readFileSync(path).equals(before[index])))
      const appended = chance.some(8, () => JSON.parse(toJson(anyRecord())))
      await unlessRefused(() => journal.session('appended').append(appended, { format: agent.name }))
      for (const { id } of (await journal.sessions({ status: 'all', includeSubagents: true })).items) {
        await journal.session(id).transcript({ includeRewound: true })
        await journal.session(id).context({ as: chance.pick(['anthropic', 'openai', 'gemini', 'ai-sdk']) })
      }
      await journal.usage({ by: chance.pick(['day', 'model']) })
      assert.equal(BUG.exec(JSON.stringify(await journal.audit()))?.[0], undefined)
      const repaired = chance.oneIn(3)
      await unlessRefused(() => journal.restore({ all: true, to: join(home, 'restored'), repaired }))
    } catch (error) {
      throw error.cause ?? error
    } finally {
      await journal.close()
    }
  }
}

/** What the runtime says of a mistake in the code, and a sync might pass on as the file's fault. */
const BUG = /Cannot (read prop|convert|destructure)|is not (a function|iterable)|call stack|Invalid (time|\w+ length)/

function mutatedFile(chance: Chance, bytes: Buffer, words: string[], anyRecord: () => object): Buffer | string {
  const values = bytes.toString().trim().split('\n').map(tryParse)
  if (values.includes(undefined) || chance.oneIn(6)) return mutateBytes(chance, bytes, words)
  const more = values.length > 1 ? chance.some(8, anyRecord) : []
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
