import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeEach } from 'vitest'

// The product reads and writes agents' folders, so no test and no child of one may ever see the real ones.
const home = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-home-')))
const folders = {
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

const NO_TELEMETRY = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
}

function enterScratchHome() {
  for (const [name, folder] of Object.entries(folders)) process.env[name] = join(home, folder)
  for (const name of Object.keys(process.env)) if (name.startsWith('SESSION_JOURNAL')) delete process.env[name]
  Object.assign(process.env, NO_TELEMETRY)
  if (homedir() !== home) throw new Error(`Tests must run in a scratch home, not in ${homedir()}`)
}

enterScratchHome()
beforeEach(enterScratchHome)
afterAll(() => rmSync(home, { recursive: true, force: true }))
