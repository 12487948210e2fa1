import { dirname, join } from 'node:path'
import { asText } from '../../model/json.js'
import { namesIn, withSlashes } from '../../sources/paths.js'
import { realPathOf } from '../../sources/scan/walk.js'
import type { FilesHook, HintedFiles } from '../agent.js'
import { homeOf } from '../home.js'
import { opencodeDatabase } from './database.js'
import { dataFolder, namedDatabase } from './folders.js'

/** A session goes idle however its turn ends. OpenCode may exit at once, so the command gets no pipe, and outlives it. */
const plugin = (command: string): string => `// Journals each turn. To remove it, run: session-journal hook uninstall
import { spawn } from 'node:child_process'

const command = ${JSON.stringify(command)}

export const SessionJournal = async () => ({
  async event({ event }) {
    if (event.type !== 'session.status' || event.properties.status.type !== 'idle') return
    const input = JSON.stringify({ session_id: event.properties.sessionID })
    spawn('sh', ['-c', 'printf %s "$1" | sh -c "$2"', 'sh', input, command], { detached: true, stdio: 'ignore' })
      .on('error', () => {})
      .unref()
  },
})
`

export const opencodeHook: FilesHook = {
  home: () => join(homeOf(['XDG_CONFIG_HOME'], '.config'), 'opencode'),
  files: { 'plugins/session-journal.js': plugin },
  readInput: (input) => ({ sessionId: asText(input.session_id), moment: 'after turn' }),

  filesOf(): HintedFiles[] {
    const inFolder = namesIn(dataFolder()).map((name) => join(dataFolder(), name))
    const named = namedDatabase()
    const databases = named ? [named] : inFolder.filter((path) => opencodeDatabase.matches(withSlashes(path)))
    return databases
      .flatMap((path) => realPathOf(path) ?? [])
      .map((path) => ({ root: dirname(path), paths: [path, `${path}-wal`] }))
  },
}
