/** Every variable that the source names, as [names, meaning]. test/cli/variables.test.ts holds this against the source. */
export const VARIABLES = {
  'Its own': [
    ['SESSION_JOURNAL', 'The journal, where `--journal` names none.'],
    ['SESSION_JOURNAL_HOST', "This machine's name, to which its source files belong. By default the system's."],
    ['SESSION_JOURNAL_KEY', 'The key of encrypted backups and of the remote, in place of the one that `key` keeps.'],
    ['SESSION_JOURNAL_TOKEN', "The server's bearer token."],
    ['SESSION_JOURNAL_JWT_SECRET', "The secret that signs tenants' tokens for the server."],
    [
      'SESSION_JOURNAL_WEBHOOK_SECRET',
      "The secret that signs a webhook's deliveries, unless `--token-env` names another variable.",
    ],
  ],
  S3: [
    ['AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY', 'The login. Both are required.'],
    ['AWS_SESSION_TOKEN', 'With a temporary login.'],
    ['AWS_REGION', 'By default `us-east-1`.'],
    ['AWS_ENDPOINT_URL', "A store other than Amazon's, as `https://host` or `http://host:port`."],
  ],
  PostgreSQL: [
    [
      'PGHOST PGPORT PGUSER PGDATABASE PGPASSWORD PGPASSFILE PGSSLMODE',
      'What the URL leaves out, as `pg` reads them. The service keeps them.',
    ],
  ],
  "The agents' folders": [
    ['CLAUDE_CONFIG_DIR', 'Claude Code: in place of `~/.claude`.'],
    ['CLINE_DIR', 'Cline: in place of `~/.cline`.'],
    ['CLINE_DATA_DIR', 'Cline: in place of `data` in that folder.'],
    ['CLINE_SESSION_DATA_DIR', 'Cline: in place of `sessions` in its data folder.'],
    ['CODEX_HOME', 'Codex: in place of `~/.codex`.'],
    ['COPILOT_HOME', 'Copilot CLI: in place of `~/.copilot`.'],
    ['GEMINI_CLI_HOME', 'Gemini CLI: the folder that holds `.gemini`.'],
    [
      'GEMINI_CLI_SYSTEM_SETTINGS_PATH GEMINI_CLI_SYSTEM_DEFAULTS_PATH',
      "Gemini CLI: the system's settings, which may say how long sessions are kept.",
    ],
    ['HERMES_HOME', 'Hermes: in place of `~/.hermes`.'],
    ['HERMES_WEBUI_STATE_DIR', 'Hermes WebUI: the folder that holds `sessions`.'],
    ['OPENCLAW_HOME', 'OpenClaw: the folder that holds `.openclaw`.'],
    ['OPENCLAW_STATE_DIR', "OpenClaw: in place of `.openclaw` and every profile's folder."],
    ['OPENCLAW_PROFILE', 'OpenClaw: the profile whose folder comes first.'],
    ['OPENCODE_DB', 'OpenCode: in place of `opencode.db`.'],
    ['PI_CODING_AGENT_DIR', 'pi: in place of `~/.pi/agent`.'],
    ['PI_CODING_AGENT_SESSION_DIR', 'pi: a further folder of sessions.'],
    ['QWEN_HOME', 'Qwen Code: in place of `~/.qwen`.'],
    ['QWEN_RUNTIME_DIR', 'Qwen Code: the folder that holds `projects`. It outranks `QWEN_HOME` and the settings.'],
    [
      'QWEN_CODE_SYSTEM_SETTINGS_PATH QWEN_CODE_SYSTEM_DEFAULTS_PATH',
      "Qwen Code: the system's settings, which may name that folder, with any variable in its path.",
    ],
  ],
  "The system's": [
    ['HOME', 'What `~` stands for.'],
    ['XDG_DATA_HOME', "The data folder, if it is an absolute path. OpenCode's sessions are there too."],
    ['XDG_CONFIG_HOME', "In place of `~/.config`: for the systemd unit, OpenCode's hook and Cline's editors."],
    ['LOCALAPPDATA', "On Windows, the data folder. Hermes' is there too."],
    ['APPDATA', "On Windows, where Cline's editors keep their data."],
    ['USERDOMAIN', "On Windows, the domain of the service's user."],
    ['PATH SHELL', 'The service keeps them, to find the program again after an upgrade.'],
    ['NODE_EXTRA_CA_CERTS', 'Further certificates for Node to trust. The service keeps it.'],
    ['COLUMNS', 'The width that tables are fitted to, in a pipe too.'],
    ['TERM', 'With `dumb`, there is no progress bar.'],
  ],
}

/** The program sets these for its own processes, so they are no part of its surface. */
export const PRIVATE_VARIABLES = ['SESSION_JOURNAL_FOLLOWER', 'SESSION_JOURNAL_SERVICE']

export const VARIABLE_NAMES = Object.values(VARIABLES).flatMap((rows) => rows.flatMap(([names]) => names.split(' ')))
