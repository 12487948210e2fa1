import { basename, dirname, join } from 'node:path'
import { namesIn } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import { walk } from '../../sources/scan/walk.js'
import type { AgentHook, Hint, HintedFiles } from '../agent.js'
import { eventsWithTimeout, readHookInput, whyHooksAreOff } from '../claude-code/hook.js'
import { realFiles } from '../files.js'
import { homeOf } from '../home.js'
import { projectFolders } from './folders.js'

const IN_CHATS = /^(.*)[\\/]chats(?:[\\/]archive)?[\\/][^\\/]+$/

export const qwenHook: AgentHook = {
  settings: () => join(homeOf(['QWEN_HOME'], '.qwen'), 'settings.json'),
  allowsComments: true,
  // Qwen Code takes a timeout of 1,000 or more as milliseconds, as its older versions took any.
  events: eventsWithTimeout(10_000),
  whyOff: whyHooksAreOff,
  readInput: readHookInput,
  filesOf: (hint, warnings) => chatsOf(hint).map((chat) => filesOfChat(chat, warnings)),
}

/** The path is stale once the chat is archived or moved. */
function chatsOf({ sessionId, transcriptPath }: Hint): string[] {
  const named = realFiles([transcriptPath])
  const name = `${sessionId}.jsonl`
  if (sessionId === undefined || basename(name) !== name || named.some((path) => basename(path) === name)) return named
  const chats = projectFolders().flatMap((folder) => namesIn(folder).map((project) => join(folder, project, 'chats')))
  return [...named, ...realFiles(chats.flatMap((folder) => [join(folder, name), join(folder, 'archive', name)]))]
}

function filesOfChat(chat: string, warnings: Warning[]): HintedFiles {
  const [folder, sessionId, project] = [dirname(chat), basename(chat, '.jsonl'), IN_CHATS.exec(chat)?.[1]]
  if (!project) return { root: folder, paths: [chat] }
  const own = namesIn(folder).flatMap((name) => (name.startsWith(`${sessionId}.`) ? join(folder, name) : []))
  return {
    root: dirname(project),
    paths: [
      chat,
      ...own.filter((path) => path !== chat),
      ...walk(join(project, 'subagents', sessionId), warnings, () => true),
    ],
  }
}
