import { basename, dirname, join } from 'node:path'
import { namesIn } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import { walk } from '../../sources/scan/walk.js'
import type { AgentHook, Hint, HintedFiles } from '../agent.js'
import { eventsWithin, readHookInput, realFiles, whyHooksAreOff } from '../claude-code/hook.js'
import { homeOf } from '../home.js'

const IN_CHATS = /^(.*)[\\/]chats(?:[\\/]archive)?[\\/][^\\/]+$/

export function qwenHook(folders: () => string[]): AgentHook {
  return {
    settings: () => join(homeOf(['QWEN_HOME'], '.qwen'), 'settings.json'),
    allowsComments: true,
    // Qwen Code takes a timeout of 1,000 or more as milliseconds, as its older versions took any.
    events: eventsWithin(10_000),
    whyOff: whyHooksAreOff,
    readInput: readHookInput,
    filesOf: (hint, warnings) => chatsOf(hint, folders).map((chat) => filesOfChat(chat, warnings)),
  }
}

/** The path is stale once the chat is archived or moved. */
function chatsOf({ sessionId, transcriptPath }: Hint, folders: () => string[]): string[] {
  const named = realFiles([transcriptPath])
  const name = `${sessionId}.jsonl`
  if (sessionId === undefined || basename(name) !== name || named.some((path) => basename(path) === name)) return named
  const chats = folders().flatMap((folder) => namesIn(folder).map((project) => join(folder, project, 'chats')))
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
