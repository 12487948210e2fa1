import { userInfo } from 'node:os'
import { inDataFolder } from '../../model/journal-name.js'
import { powerShellText } from '../launcher.js'
import { ask, DESCRIPTION, NAME, type ServiceState, type ServiceSystem, tell, xmlText } from './system.js'

const POWERSHELL = ['-NoProfile', '-NonInteractive']

/** All users share one list of tasks. */
const taskName = (): string => `${NAME}-${userInfo().username}`

/** The scheduler expands `%NAME%`, and the command line loses quotes and runs of spaces, so those go by their codes. */
function word(text: string): string {
  const coded = powerShellText(text).replace(
    /[%"\t\n\r]|(?<= ) /g,
    (character) => `'+[char]${character.charCodeAt(0)}+'`,
  )
  return `(${coded})`
}

export const taskScheduler: ServiceSystem = {
  path: () => inDataFolder('service.xml'),
  encoding: 'utf16le',

  definition(launcher, args): string {
    const user = xmlText([process.env.USERDOMAIN, userInfo().username].filter(Boolean).join('\\'))
    const command = `& ${[launcher, ...args].map(word).join(' ')}`
    return `\uFEFF<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>${DESCRIPTION}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>${user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User"><UserId>${user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>powershell.exe</Command>
      <Arguments>${POWERSHELL.join(' ')} -WindowStyle Hidden -ExecutionPolicy Bypass -Command "${xmlText(command)}"</Arguments>
    </Exec>
  </Actions>
</Task>
`
  },

  async state(): Promise<ServiceState | undefined> {
    // `schtasks /Query` answers in the user's language.
    const query = `(Get-ScheduledTask | Where-Object TaskName -eq ${word(taskName())}).State`
    const { ok, stdout } = await ask('powershell.exe', ...POWERSHELL, '-Command', query)
    const state = stdout.trim()
    return ok ? { enabled: state !== '' && state !== 'Disabled', running: state === 'Running' } : undefined
  },

  async start(): Promise<void> {
    await ask('schtasks', '/End', '/TN', taskName())
    await tell('schtasks', '/Create', '/F', '/TN', taskName(), '/XML', taskScheduler.path())
    await tell('schtasks', '/Run', '/TN', taskName())
  },

  /** This may end only the launcher. The command ends by itself once that has changed or is gone. */
  async stop({ enabled }): Promise<void> {
    await ask('schtasks', '/End', '/TN', taskName())
    await (enabled ? tell : ask)('schtasks', '/Delete', '/F', '/TN', taskName())
  },

  logs: () => 'the output of session-journal watch --discover',
}
