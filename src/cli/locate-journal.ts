import { homedir } from 'node:os'
import { isAbsolute, join } from 'node:path'

export function locateJournal(flag: string | undefined): string {
  return flag || process.env.SESSION_JOURNAL || join(dataFolder(), 'session-journal', 'journal.db')
}

function dataFolder(): string {
  const { XDG_DATA_HOME, LOCALAPPDATA } = process.env
  // The XDG specification says to ignore a relative path: it would give each working folder its own journal.
  if (XDG_DATA_HOME && isAbsolute(XDG_DATA_HOME)) return XDG_DATA_HOME
  if (process.platform === 'win32') return LOCALAPPDATA || join(homedir(), 'AppData', 'Local')
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support')
  return join(homedir(), '.local', 'share')
}
