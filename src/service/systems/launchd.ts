import { homedir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { inDataFolder } from '../../model/journal-name.js'
import { RESTART_SECONDS } from '../launcher.js'
import { ask, DESCRIPTION, NAME, type ServiceState, type ServiceSystem, tell, xmlText } from './system.js'

const UNLOAD_CHECKS = 100
const UNLOAD_CHECK_MS = 250

const domain = (): string => `gui/${process.getuid?.()}`
const job = (): string => `${domain()}/${NAME}`

/** `bootout` can return before the job is gone, and `bootstrap` fails until then. */
async function unload(): Promise<void> {
  await ask('launchctl', 'bootout', job())
  for (let check = 0; check < UNLOAD_CHECKS && (await ask('launchctl', 'print', job())).ok; check++)
    await sleep(UNLOAD_CHECK_MS)
}

export const launchd: ServiceSystem = {
  path: () => join(homedir(), 'Library', 'LaunchAgents', `${NAME}.plist`),

  definition: (launcher, args) => `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${DESCRIPTION} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>${NAME}</string>
  <key>ProgramArguments</key>
  <array>
${['/bin/sh', launcher, ...args].map((word) => `    <string>${xmlText(word)}</string>`).join('\n')}
  </array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>ThrottleInterval</key><integer>${RESTART_SECONDS}</integer>
  <key>Nice</key><integer>10</integer>
  <key>StandardErrorPath</key><string>${xmlText(launchd.logs())}</string>
</dict>
</plist>
`,

  async state(): Promise<ServiceState | undefined> {
    const { ok, stdout } = await ask('launchctl', 'print', job())
    if (!ok && !(await ask('launchctl', 'print', domain())).ok) return undefined
    return { enabled: ok, running: /^\s*state = running$/m.test(stdout) }
  },

  async start(): Promise<void> {
    await unload()
    await tell('launchctl', 'enable', job())
    await tell('launchctl', 'bootstrap', domain(), launchd.path())
  },

  stop: unload,
  logs: () => inDataFolder('service.log'),
}
