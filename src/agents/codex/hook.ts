import { basename, dirname, join } from 'node:path'
import { isInside } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import { realPathOf, walk } from '../../sources/scan/walk.js'
import type { AgentHook, Hint, HintedFiles } from '../agent.js'
import { readHookInput } from '../claude-code/hook.js'
import { realFiles } from '../files.js'
import { codexHome, rolloutFolders } from './home.js'
import { NAMES_FILE } from './names.js'

const AWAITED = { timeout: 10 }
const IN_BACKGROUND = { timeout: 10, async: true }
/** The longest timeout that Codex allows for the events that use this. */
const BRIEF = { timeout: 3 }

/** These hooks, unlike `notify`, leave room for the user's own, and fire within a turn too. */
export const codexHook: AgentHook = {
  settings: () => join(codexHome(), 'hooks.json'),
  events: {
    SessionStart: AWAITED,
    UserPromptSubmit: IN_BACKGROUND,
    PostToolUse: IN_BACKGROUND,
    Stop: AWAITED,
    Interrupt: BRIEF,
    SubagentStop: AWAITED,
    PreCompact: AWAITED,
    SessionEnd: BRIEF,
  },
  trust: async () => (await import('./hook-trust.js')).codexTrust,
  readInput: readHookInput,
  filesOf: hintedFiles,
}

function hintedFiles({ sessionId, transcriptPath, agentTranscriptPath }: Hint, warnings: Warning[]): HintedFiles[] {
  const folders = rolloutFolders().flatMap((folder) => realPathOf(folder) ?? [])
  const paths = realFiles([transcriptPath, agentTranscriptPath])
  const isOwn = (path: string): boolean =>
    path.endsWith(`-${sessionId}.jsonl`) || basename(path).includes(`-${sessionId}_`)
  // The path is stale once the thread is archived.
  if (sessionId !== undefined && !paths.some(isOwn))
    paths.push(...folders.flatMap((folder) => [...walk(folder, warnings, isOwn)].filter(isOwn)))
  // The names come last, so that a rollout is placed by its own folder.
  return [...paths, ...realFiles([join(codexHome(), NAMES_FILE)])].map((path) => ({
    root: folders.find((folder) => isInside(path, folder)) ?? dirname(path),
    paths: [path],
  }))
}
