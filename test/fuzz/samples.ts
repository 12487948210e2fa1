import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { MESSAGE_LINE, SNAPSHOT_FORMAT } from '../../src/formats/snapshot.js'
import { isObject, tryParse } from '../../src/model/json.js'
import type { Format } from '../../src/model/reading.js'
import { explorer } from './grow.js'
import type { Seeds } from './target.js'

export const isDatabase = (path: string): boolean => /\.(db|sqlite)$/.test(path)

export function filesBelow(folder: string): string[] {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true })
  return entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : [])).sort()
}

export function tablesOf(db: Sqlite.Database) {
  const names = db.prepare(
    "select name from pragma_table_list where type = 'table' and name not like 'sqlite%' order by 1",
  )
  const tables = names
    .pluck()
    .all()
    .map((name) => ({ name, rows: db.prepare(`select * from "${name}"`).all() }))
  return tables.filter(({ rows }) => rows.length > 0)
}

/** The lines, documents and rows of the samples, and the objects in their lists and columns. */
export function recordsBelow(folder: string): object[] {
  const inner = (value) =>
    Object.values(value).flatMap((field) => (typeof field === 'string' ? tryParse(field) : field))
  return filesBelow(folder)
    .flatMap((path) => {
      if (!isDatabase(path)) return readFileSync(path, 'utf8').split('\n').flatMap(tryParse)
      const db = new Sqlite(path)
      const rows = tablesOf(db).flatMap(({ rows }) => rows)
      db.close()
      return JSON.parse(JSON.stringify(rows))
    })
    .filter(isObject)
    .flatMap((record) => [record, ...inner(record).filter(isObject)])
}

const ASKS = { role: 'user', content: 'hello there', timestamp: '2026-01-01T00:00:00Z' }
const ANSWERS = { role: 'assistant', content: [{ type: 'text', text: 'hi there' }] }
/** Their branches need several fields to be right at once. */
const OUT_OF_REACH = {
  [SNAPSHOT_FORMAT]: [{ type: MESSAGE_LINE, format: 'native', record: ANSWERS }],
  hermes: [{ role: 'user', content: `\0json:${JSON.stringify(ANSWERS.content)}` }],
  'qwen-code': ['api_response', 'api_error'].map((name) => ({
    uuid: 'a',
    subtype: 'ui_telemetry',
    systemPayload: { uiEvent: { 'event.name': `qwen-code.${name}`, input_token_count: 1, prompt_id: 'a#b#1' } },
  })),
}
/** Beyond this, few rounds find more. */
const MOST_ROUNDS = 20_000

/** For a format, its sample's records and those that so many rounds of exploring have added. */
export function corpusOf(format: Format, { folder, words }: Seeds): (rounds: number) => object[] {
  const own = words[format.name]
  const seeds = [
    {},
    ASKS,
    { ...ANSWERS, handedOver: { from: 'a' } },
    ...(own ? recordsBelow(join(folder, 'homes', format.name)) : []),
  ]
  seeds.push(...(OUT_OF_REACH[format.name] ?? []))
  const after = explorer(format, seeds, own ?? words.formats, words.formats)
  return (rounds) => after(Math.min(rounds, MOST_ROUNDS))
}
