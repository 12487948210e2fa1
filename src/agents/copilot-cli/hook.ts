import { basename, dirname, join } from 'node:path'
import type { Warning } from '../../sources/report.js'
import { walk } from '../../sources/scan/walk.js'
import type { FilesHook, Hint, HintedFiles } from '../agent.js'
import { readHookInput, whyHooksAreOff } from '../claude-code/hook.js'
import { realFiles } from '../files.js'
import { settingsAt } from '../settings.js'
import { copilotHome, EVENTS, isKept, SESSIONS } from './stores.js'

/** Under these capitalised names, the events send their input in Claude Code's form. The agent waits for each, so none runs after a tool. */
const HOOK_EVENTS = ['SessionStart', 'UserPromptSubmit', 'Stop', 'SubagentStop', 'PreCompact', 'SessionEnd']

function hooksFile(command: string): string {
  const hooks = HOOK_EVENTS.map((event) => [event, [{ type: 'command', bash: command, timeoutSec: 10 }]])
  return `${JSON.stringify({ version: 1, hooks: Object.fromEntries(hooks) }, null, 2)}\n`
}

export const copilotHook: FilesHook = {
  home: copilotHome,
  files: { 'hooks/session-journal.json': hooksFile },
  readInput: readHookInput,
  filesOf: hintedFiles,

  whyOff: () => whyHooksAreOff(settingsAt(join(copilotHome(), 'settings.json'), { allowsComments: true })),
}

/** Most events name only the session. */
function hintedFiles({ sessionId, transcriptPath }: Hint, warnings: Warning[]): HintedFiles[] {
  const byId =
    sessionId && basename(sessionId) === sessionId ? join(copilotHome(), SESSIONS, sessionId, EVENTS) : undefined
  const transcripts = realFiles([transcriptPath, byId]).filter((path) => basename(path) === EVENTS)
  return [...new Set(transcripts)].map((transcript) => {
    const beside = [...walk(dirname(transcript), warnings, isKept)].filter(
      (path) => path !== transcript && isKept(path),
    )
    return { root: dirname(dirname(transcript)), paths: [transcript, ...beside] }
  })
}
