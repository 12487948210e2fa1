import { asText, isObject, type JsonObject } from '../../../model/json.js'
import { type Check, type Finding, guarded, repairable } from '../../../recovery/audit/finding.js'
import { inWebuiFolders, type Saved, type WebuiFolder } from './folder.js'

const INDEX = '_index.json'
const SUMMARY_FIELDS = [
  ...['session_id', 'title', 'workspace', 'model', 'created_at', 'updated_at', 'pinned', 'archived'],
  ...['parent_session_id', 'project_id', 'profile', 'input_tokens', 'output_tokens'],
]

export const webuiIndexes: Check = inWebuiFolders(/\/_index\.json$/, (folder) =>
  guarded({ path: folder.pathOf(INDEX) }, compare(folder)),
)

async function* compare(folder: WebuiFolder): AsyncGenerator<Finding> {
  const file = await folder.open(INDEX)
  const entries = file.value
  if (!Array.isArray(entries) || !entries.every((entry) => isObject(entry) && asText(entry.session_id))) return
  const listed = new Set<string>(entries.map(({ session_id }) => session_id))
  const present = new Set(folder.idsWith('.json'))

  const stale = new Set<string>()
  for (const id of listed) if (!present.has(id) && !(await folder.isOffloaded(id))) stale.add(id)
  const added: JsonObject[] = []
  for (const id of present) {
    if (listed.has(id) || (await folder.isDismissed(id))) continue
    const saved = await folder.saved(id, '.json')
    if (saved) added.push(summaryOf(saved))
  }

  const rewrite = (): Promise<void> =>
    file.replace([...added, ...entries.filter(({ session_id }) => !stale.has(session_id))])
  const path = folder.pathOf(INDEX)
  for (const sessionId of stale)
    yield repairable('index_missing_file', { sessionId, path }, 'The index lists a session that has no file.', rewrite)
  for (const { session_id } of added)
    yield repairable(
      'index_missing_entry',
      { sessionId: session_id as string, path },
      'The index leaves out a session that has a file.',
      rewrite,
    )
}

function summaryOf(saved: Saved): JsonObject {
  const fields = Object.entries(saved).filter(([name]) => SUMMARY_FIELDS.includes(name))
  return { ...Object.fromEntries(fields), message_count: saved.messages.length }
}
