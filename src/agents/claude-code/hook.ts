import { basename, dirname, join } from 'node:path'
import { asText, type JsonObject } from '../../model/json.js'
import { namesIn, statsOf } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import { realPathOf, walk } from '../../sources/scan/walk.js'
import type { AgentHook, Hint, HintedFiles, HookEvents, HookMoment } from '../agent.js'
import { bytesAt, realFiles } from '../files.js'
import { claudeHome, claudeProjects, dashedProjects } from './stores.js'

const OLD_SUBAGENT = /^agent-.+\.jsonl$/
const BELOW_SESSION = /[\\/]subagents[\\/].*$/
const HEAD_BYTES = 65_536

/** Qwen Code has these events too. */
export function eventsWithTimeout(timeout: number): HookEvents {
  const [awaited, inBackground] = [{ timeout }, { timeout, async: true }]
  return {
    SessionStart: awaited,
    UserPromptSubmit: inBackground,
    PostToolUse: inBackground,
    PostToolUseFailure: inBackground,
    Stop: awaited,
    StopFailure: awaited,
    SubagentStop: awaited,
    PreCompact: awaited,
    SessionEnd: awaited,
  }
}

export const claudeHook: AgentHook = {
  settings: () => join(claudeHome(), 'settings.json'),
  // In seconds. Without a timeout, all the hooks at the end of a session may have only 1.5 between them.
  events: eventsWithTimeout(10),
  formerEvents: ['SessionStart', 'Stop', 'SubagentStop', 'PreCompact', 'SessionEnd'],
  runsOnWindows: true,
  whyOff: whyHooksAreOff,
  readInput: readHookInput,
  filesOf: hintedFiles,
}

const MOMENTS = new Map<unknown, HookMoment>([
  ['SessionStart', 'start'],
  ...['UserPromptSubmit', 'PostToolUse', 'PostToolUseFailure'].map((event) => [event, 'in turn'] as const),
  ...['Stop', 'StopFailure', 'Interrupt', 'SessionEnd'].map((event) => [event, 'after turn'] as const),
])

/** Other agents have copied this form. */
export function readHookInput(input: JsonObject): Hint & { moment?: HookMoment } {
  return {
    sessionId: asText(input.session_id),
    transcriptPath: asText(input.transcript_path),
    agentTranscriptPath: asText(input.agent_transcript_path),
    moment: MOMENTS.get(input.hook_event_name),
  }
}

export function whyHooksAreOff({ disableAllHooks }: JsonObject): string | undefined {
  return disableAllHooks === true ? '"disableAllHooks" is set, which you must undo' : undefined
}

/** The transcript that is named, and the session's own where that is another: a resumed or moved session has a stale path. */
function hintedFiles(hint: Hint, warnings: Warning[]): HintedFiles[] {
  const { sessionId, transcriptPath, agentTranscriptPath } = hint
  const named = realFiles([transcriptPath])
  const name = `${sessionId}.jsonl`
  const isFound = sessionId === undefined || basename(name) !== name || named.some((path) => basename(path) === name)
  const transcripts = new Set([...named, ...(isFound ? [] : realFiles(placesFor(name, transcriptPath)))])
  const sessions = [...transcripts].map((path) => ({
    root: projectsFolderOf(path),
    paths: [path, ...companionsOf(path, warnings)],
  }))
  const strays = realFiles([agentTranscriptPath]).filter((path) => !sessions.some(({ paths }) => paths.includes(path)))
  return [
    ...sessions,
    ...strays.map((path) => ({ root: projectsFolderOf(path.replace(BELOW_SESSION, '')), paths: [path] })),
  ]
}

function placesFor(name: string, hinted: string | undefined): string[] {
  const folders = new Set([claudeProjects(), ...(hinted ? [projectsFolderOf(hinted)] : [])])
  return [...folders].flatMap((folder) => namesIn(folder).map((project) => join(folder, project, name)))
}

function projectsFolderOf(transcript: string): string {
  const project = dirname(transcript)
  const parent = dirname(project)
  const isInProjects =
    dashedProjects.isName(basename(project)) ||
    basename(parent) === 'projects' ||
    parent === realPathOf(claudeProjects())
  return isInProjects ? parent : project
}

/** Subagents and side files. Version 2.0 left its subagents beside the transcript, among those of other sessions. */
function companionsOf(transcript: string, warnings: Warning[]): string[] {
  const [project, sessionId] = [dirname(transcript), basename(transcript, '.jsonl')]
  const beside = namesIn(project).flatMap((name) => (OLD_SUBAGENT.test(name) ? join(project, name) : []))
  return [
    ...walk(join(project, sessionId), warnings, () => true),
    ...beside.filter((path) => mentions(path, sessionId)),
  ]
}

function mentions(path: string, sessionId: string): boolean {
  if (!statsOf(path)?.isFile()) return false
  // One that cannot be read may be the session's, and syncing it reports the fault.
  return bytesAt(path, HEAD_BYTES)?.includes(sessionId) ?? true
}
