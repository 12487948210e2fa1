import { homedir } from 'node:os'
import { join } from 'node:path'

const FOLDERS = {
  HOME: '',
  USERPROFILE: '',
  LOCALAPPDATA: 'AppData/Local',
  APPDATA: 'AppData/Roaming',
  XDG_CONFIG_HOME: '.config',
  XDG_DATA_HOME: '.local/share',
  CLAUDE_CONFIG_DIR: '.claude',
  CODEX_HOME: '.codex',
  QWEN_HOME: '.qwen',
  QWEN_RUNTIME_DIR: '.qwen',
  HERMES_HOME: '.hermes',
  HERMES_WEBUI_STATE_DIR: '.hermes/webui',
}

/** Without these variables, each program keeps to the home, and has no login to a bucket. */
const OVERRIDES = /^(SESSION_JOURNAL|AWS_|PI_CODING_AGENT_|QWEN_CODE_|GEMINI_CLI_|OPENCODE_|COPILOT_|OPENCLAW_|CLINE_)/

const NO_TELEMETRY = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
}

/** The product reads and writes agents' folders, so no test or benchmark, and no child of one, may see the real ones. */
export function enterScratchHome(home) {
  for (const [name, folder] of Object.entries(FOLDERS)) process.env[name] = join(home, folder)
  for (const name of Object.keys(process.env)) if (OVERRIDES.test(name)) delete process.env[name]
  Object.assign(process.env, NO_TELEMETRY)
  // Nothing here speaks TLS, and reading extra certificates doubles the start of each child.
  delete process.env.NODE_EXTRA_CA_CERTS
  if (homedir() !== home) throw new Error(`This must run in a scratch home, not in ${homedir()}`)
}
