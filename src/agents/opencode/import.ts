import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { promisify, stripVTControlCharacters } from 'node:util'
import { digestOf } from '../../model/ids.js'
import { codeOf, messageOf, throwIfAborted } from '../../model/journal-error.js'
import { asObject, asText, type JsonObject } from '../../model/json.js'
import { shellWord } from '../../model/shell-word.js'
import { statsOf } from '../../sources/paths.js'
import type { Importer, StoredItem } from '../../sources/stores/store.js'
import { currentStamp, inPrivateFolder, writeFileSafely } from '../../sources/write-file.js'
import { messagesIn } from './conversation.js'
import { TO_IMPORT } from './folders.js'
import { parsed, withoutRow } from './rows.js'

const TIMEOUT_MS = 300_000

/** An import needs no plugin, none of the project's settings, and nothing from the network. */
const IMPORT_VARIABLES = {
  OPENCODE_PURE: '1',
  OPENCODE_DISABLE_PROJECT_CONFIG: '1',
  OPENCODE_DISABLE_MODELS_FETCH: '1',
  OPENCODE_DISABLE_AUTOUPDATE: '1',
}

/** `opencode import` adds the rows that a database lacks, changes no message, and binds the session to its own cwd. */
export const importSessions: Importer = async (database, sessions, signal) => {
  const failures = new Map<string, string>()
  for await (const { sessionId, items, isOnlyMoved } of sessions) {
    const info = infoOf(items)
    const messages = (isOnlyMoved ? [] : messagesIn(items)).map(({ info, parts }) => ({
      info: withoutRow(info),
      parts: parts.map(withoutRow),
    }))
    const failure = await runImport(database, info, Buffer.from(JSON.stringify({ info, messages })), signal)
    if (failure) failures.set(sessionId, failure)
  }
  return failures
}

async function runImport(
  database: string,
  { id, directory }: JsonObject,
  json: Buffer,
  signal: AbortSignal,
): Promise<string | undefined> {
  const cwd = asText(directory) ?? ''
  if (!statsOf(cwd)?.isDirectory())
    return `OpenCode imports a session in its folder, and ${cwd} is gone. Make that, or name another with --map.`
  let isRehearsal = true
  try {
    await inPrivateFolder(async (folder) => {
      const file = join(folder, 'session.json')
      await writeFile(file, json)
      // An import that refuses a record keeps those before it, so it is tried on an empty database first.
      for (const target of [join(folder, 'rehearsal.db'), database]) {
        isRehearsal = target !== database
        const env = { ...process.env, ...IMPORT_VARIABLES, OPENCODE_DB: target, PWD: cwd }
        const running = promisify(execFile)('opencode', ['import', file], { cwd, env, signal, timeout: TIMEOUT_MS })
        running.child.stdin?.end()
        await running
      }
    })
    return undefined
  } catch (error) {
    throwIfAborted(signal)
    const said = stripVTControlCharacters(asText(asObject(error).stderr) ?? messageOf(error))
    const cause = said.replace(/\s+/g, ' ').trim().slice(0, 300)
    if (!isRehearsal) return `opencode import failed (${cause}). To add what it left out, force the restore.`
    if (codeOf(error) !== 'ENOENT') return `opencode import refuses it (${cause}). Restore it to another folder.`
  }
  const file = join(dirname(database), TO_IMPORT, `${/^\w+$/.test(String(id)) ? id : digestOf(String(id))}.json`)
  await writeFileSafely(file, [json], currentStamp(file))
  const command = `cd ${shellWord(cwd)} && OPENCODE_DB=${shellWord(database)} opencode import ${shellWord(file)}`
  return `There is no opencode on the PATH to import it. Run: ${command}`
}

/** A row of `session` as `opencode export` prints it. */
function infoOf(items: readonly StoredItem[]): JsonObject {
  const row = asObject(items.find(({ key }) => key === 'session')?.value)
  const { id, slug, directory, title, agent, version, cost } = row
  const [input, output, reasoning, read, write] = ['input', 'output', 'reasoning', 'cache_read', 'cache_write'].map(
    (name) => row[`tokens_${name}`] ?? 0,
  )
  const [additions, deletions, files] = ['additions', 'deletions', 'files'].map((name) => row[`summary_${name}`] ?? 0)
  return {
    ...{ id, slug, directory, title, agent, version, cost },
    ...Object.fromEntries(
      ['model', 'metadata', 'revert', 'permission'].map((name) => [name, parsed(row[name]) ?? undefined]),
    ),
    projectID: row.project_id,
    parentID: row.parent_id,
    summary: 'summary_files' in row ? { additions, deletions, files, diffs: parsed(row.summary_diffs) } : undefined,
    tokens: { input, output, reasoning, cache: { read, write } },
    time: { created: row.time_created, updated: row.time_updated, archived: row.time_archived },
  }
}
