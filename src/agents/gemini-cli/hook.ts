import { basename, dirname, join } from 'node:path'
import { asObject, asText } from '../../model/json.js'
import { namesIn } from '../../sources/paths.js'
import type { AgentHook, Hint, HintedFiles, HookMoment } from '../agent.js'
import { filesAt, realFiles } from '../files.js'
import { geminiHome, MARKER, projectsFolders } from './projects.js'
import { isChatOf } from './stores.js'

/** Gemini CLI waits for every hook, so none runs at each tool call. The follower of the open turn sees those. */
const MOMENTS = new Map<unknown, HookMoment>([
  ['SessionStart', 'start'],
  ['BeforeAgent', 'in turn'],
  ['AfterAgent', 'after turn'],
  ['SessionEnd', 'after turn'],
])

export const geminiHook: AgentHook = {
  settings: () => join(geminiHome(), 'settings.json'),
  allowsComments: true,
  // In milliseconds.
  events: Object.fromEntries([...MOMENTS.keys()].map((event) => [event, { timeout: 10_000 }])),
  whyOff: ({ hooksConfig }) =>
    asObject(hooksConfig).enabled === false ? '"hooksConfig.enabled" is false, which you must undo' : undefined,
  readInput: (input) => ({
    sessionId: asText(input.session_id),
    transcriptPath: asText(input.transcript_path),
    moment: MOMENTS.get(input.hook_event_name),
  }),
  filesOf: (hint) => chatsOf(hint).map(filesOfChat),
}

/** The path is empty until the chat is first written. */
function chatsOf({ sessionId, transcriptPath }: Hint): string[] {
  const named = realFiles([transcriptPath])
  if (sessionId === undefined || named.some((path) => isChatOf(basename(path), sessionId))) return named
  const folders = projectsFolders().flatMap((projects) =>
    namesIn(projects).map((name) => join(projects, name, 'chats')),
  )
  const found = folders.flatMap((chats) =>
    namesIn(chats).flatMap((name) => (isChatOf(name, sessionId) ? join(chats, name) : [])),
  )
  return [...named, ...realFiles(found)]
}

function filesOfChat(chat: string): HintedFiles {
  const chats = dirname(chat)
  if (basename(chats) !== 'chats') return { root: chats, paths: [chat] }
  const project = dirname(chats)
  const ownIn = (folder: string, prefix = ''): string[] =>
    namesIn(folder)
      .filter((name) => name.startsWith(prefix) && isChatOf(basename(chat), name.slice(prefix.length)))
      .flatMap((name) => filesAt(join(folder, name)))
  const [outputs, subagents] = [join(project, 'tool-outputs'), ownIn(chats)]
  const others = [
    ...subagents.map((path) => join(outputs, `session-${basename(path, '.jsonl')}`)),
    join(project, MARKER),
    join(project, 'memory'),
  ]
  return {
    root: dirname(project),
    paths: [chat, ...subagents, ...ownIn(outputs, 'session-'), ...ownIn(project), ...others.flatMap(filesAt)],
  }
}
