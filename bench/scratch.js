import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const HOME_FOLDERS = {
  HOME: '',
  USERPROFILE: '',
  LOCALAPPDATA: 'AppData/Local',
  XDG_DATA_HOME: '.local/share',
  CLAUDE_CONFIG_DIR: '.claude',
  CODEX_HOME: '.codex',
  QWEN_HOME: '.qwen',
  QWEN_RUNTIME_DIR: '.qwen',
  HERMES_HOME: '.hermes',
  HERMES_WEBUI_STATE_DIR: '.hermes/webui',
}

const root = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-bench-')))

// A run leaves gigabytes behind unless it cleans up, also when it fails or is interrupted.
process.on('exit', () => rmSync(root, { recursive: true, force: true }))
process.on('SIGINT', () => process.exit(130))

/** A new folder that lasts as long as the run. */
export const scratch = () => mkdtempSync(join(root, 'folder-'))

/** Lends a new folder to `work`, and removes it afterwards. */
export async function inScratch(work) {
  const folder = scratch()
  try {
    return await work(folder)
  } finally {
    rmSync(folder, { recursive: true })
  }
}

/** The product reads and writes agents' folders, so neither it nor a child process may see the real ones. */
export function enterScratchHome() {
  const home = scratch()
  for (const [name, folder] of Object.entries(HOME_FOLDERS)) process.env[name] = join(home, folder)
  for (const name of Object.keys(process.env)) if (name.startsWith('SESSION_JOURNAL')) delete process.env[name]
}
