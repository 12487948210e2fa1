import { homedir } from 'node:os'
import { isAbsolute, join } from 'node:path'
import { RESTART_SECONDS } from '../launcher.js'
import { ask, DESCRIPTION, NAME, type ServiceState, type ServiceSystem, tell } from './system.js'

const UNIT = `${NAME}.service`

/** Inside quotes too, systemd reads `%` as a specifier, `$` as a variable and `\` as an escape. */
function word(text: string): string {
  if (/^[\w/.-]+$/.test(text)) return text
  const escaped = text
    .replace(/[%$]/g, '$&$&')
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~\u0080-\uFFFF]/g, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`)
  return `"${escaped}"`
}

const answersYes = async (...args: string[]): Promise<boolean> => (await ask('systemctl', '--user', ...args)).ok

export const systemd: ServiceSystem = {
  path(): string {
    const { XDG_CONFIG_HOME: given } = process.env
    return join(given && isAbsolute(given) ? given : join(homedir(), '.config'), 'systemd', 'user', UNIT)
  },

  definition: (launcher, args) => `[Unit]
Description=${DESCRIPTION}
StartLimitIntervalSec=0

[Service]
ExecStart=${['/bin/sh', launcher, ...args].map(word).join(' ')}
Restart=always
RestartSec=${RESTART_SECONDS}
Nice=10

[Install]
WantedBy=default.target
`,

  async state(): Promise<ServiceState | undefined> {
    if (!(await answersYes('show-environment'))) return undefined
    return { enabled: await answersYes('is-enabled', UNIT), running: await answersYes('is-active', UNIT) }
  },

  async start(): Promise<void> {
    await tell('systemctl', '--user', 'daemon-reload')
    // By its path, since systemd may have another XDG_CONFIG_HOME than this shell.
    await tell('systemctl', '--user', 'enable', systemd.path())
    await tell('systemctl', '--user', 'restart', UNIT)
  },

  async stop({ enabled, running }): Promise<void> {
    // Between two tries it is neither running nor stopped.
    await (enabled || running ? tell : ask)('systemctl', '--user', 'disable', '--now', UNIT)
  },

  logs: () => `journalctl --user -u ${NAME}`,
}
