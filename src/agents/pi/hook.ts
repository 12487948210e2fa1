import { basename, dirname } from 'node:path'
import { asArray } from '../../model/json.js'
import type { FilesHook, HintedFiles } from '../agent.js'
import { readHookInput } from '../claude-code/hook.js'
import { realFiles } from '../files.js'
import { agentFolder, projectFolders, settingsIn } from './folders.js'

const EXTENSION = 'extensions/session-journal.js'

export const piHook: FilesHook = {
  home: agentFolder,
  files: { [EXTENSION]: extensionFor },
  readInput: readHookInput,
  filesOf: ({ transcriptPath }) => realFiles([transcriptPath]).map(withRoot),

  whyOff() {
    const rule = asArray(settingsIn(agentFolder()).extensions).find(
      (rule) => typeof rule === 'string' && /^[-!].*\bsession-journal\.js$/.test(rule),
    )
    return rule === undefined ? undefined : 'its settings turn that extension off, which "pi config" undoes'
  },
}

function withRoot(path: string): HintedFiles {
  const folder = dirname(path)
  return { root: projectFolders.isName(basename(folder)) ? dirname(folder) : folder, paths: [path] }
}

/** The commands run in order, so that a turn's end never overtakes its start. pi waits for them only at an end. */
function extensionFor(command: string): string {
  return `// Journals each session. To remove it, run: session-journal hook uninstall
import { spawn } from 'node:child_process'

const COMMAND = ${JSON.stringify(command)}
const EVENTS = {
  session_start: 'SessionStart',
  turn_start: 'UserPromptSubmit',
  agent_end: 'Stop',
  session_compact: 'Changed',
  session_tree: 'Changed',
  session_info_changed: 'Changed',
  session_shutdown: 'SessionEnd',
}

function run(input) {
  return new Promise((resolve) => {
    const child = spawn('/bin/sh', ['-c', COMMAND], { stdio: ['pipe', 'ignore', 'ignore'], timeout: 10000 })
    child.on('error', resolve).on('exit', resolve)
    child.stdin.on('error', () => {}).end(JSON.stringify(input))
  })
}

export default function (pi) {
  let queue = Promise.resolve()
  for (const [event, name] of Object.entries(EVENTS)) {
    pi.on(event, async (_event, { sessionManager }) => {
      const path = sessionManager.getSessionFile()
      if (!path) return
      const input = { hook_event_name: name, session_id: sessionManager.getSessionId(), transcript_path: path }
      queue = queue.then(() => run(input)).catch(() => {})
      if (name === 'Stop' || name === 'SessionEnd') await queue
    })
  }
}
`
}
