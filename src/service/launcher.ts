import { inDataFolder } from '../model/journal-name.js'
import { asObject, asText, tryParse } from '../model/json.js'
import { shellWord } from '../model/shell-word.js'
import { type Program, withFallbacks } from '../sources/hook/hook-command.js'

/** `null` is a variable that must not be set. */
export type Environment = Record<string, string | null>

/** What the service runs. A service has none of the shell's variables, so those that matter are kept here. */
export interface Launch extends Program {
  environment: Environment
}

/** Set for the service's process, to the path of its launcher. */
export const LAUNCHER_VARIABLE = 'SESSION_JOURNAL_SERVICE'

export const RESTART_SECONDS = 10

/** The script that the system starts. It can hold credentials, so it is private, and no part of the definition. */
export function launcherPath(): string {
  return inDataFolder(process.platform === 'win32' ? 'service.ps1' : 'service.sh')
}

const HEADING = '# Written by session-journal service install, from: '

export function launchIn(text: string | undefined): Launch | undefined {
  if (!text?.startsWith(HEADING)) return undefined
  const launch = asObject(tryParse(text.slice(HEADING.length, text.indexOf('\n'))))
  const [node, script, journal] = [asText(launch.node), asText(launch.script), asText(launch.journal)]
  const environment = asObject(launch.environment) as Environment
  return node && script && journal ? { node, script, journal, environment } : undefined
}

/** It passes its arguments on to the command. */
export function launcherText(launch: Launch, path: string): string {
  const variables = Object.entries({ ...launch.environment, [LAUNCHER_VARIABLE]: path })
  const lines = (process.platform === 'win32' ? forPowerShell : forShell)(launch, variables)
  return `${[HEADING + JSON.stringify(launch), ...lines].join('\n')}\n`
}

type Variables = [name: string, value: string | null][]

function forShell(launch: Launch, variables: Variables): string[] {
  return [
    ...variables.map(([name, value]) => (value === null ? `unset ${name}` : `export ${name}=${shellWord(value)}`)),
    `if ! test -f ${shellWord(launch.script)} || ! test -x ${shellWord(launch.node)}; then`,
    "  # A version manager puts its new Node on the PATH in the shell's own files.",
    `  latest=$("\${SHELL:-/bin/sh}" -ilc 'echo; /usr/bin/printenv PATH' </dev/null 2>/dev/null | /usr/bin/tail -n 1)`,
    `  export PATH="\${latest:+$latest:}$PATH"`,
    'fi',
    withFallbacks(launch, '"$@"', shellWord),
  ]
}

/** PowerShell also ends such a string at a typographic quote. */
export function powerShellText(text: string): string {
  return `'${text.replace(/['\u2018-\u201B]/g, '$&$&')}'`
}

/** The Task Scheduler restarts only what failed to start, so the launcher does it. */
function forPowerShell({ node, script }: Launch, variables: Variables): string[] {
  const [nodePath, scriptPath] = [powerShellText(node), powerShellText(script)]
  return [
    ...variables.map(([name, value]) => `$env:${name} = ${value === null ? '$null' : powerShellText(value)}`),
    'while (Test-Path -LiteralPath $PSCommandPath) {',
    `  if (-not (Test-Path -LiteralPath ${scriptPath})) { & session-journal @args }`,
    `  elseif (-not (Test-Path -LiteralPath ${nodePath})) { & node ${scriptPath} @args }`,
    `  else { & ${nodePath} ${scriptPath} @args }`,
    `  Start-Sleep -Seconds ${RESTART_SECONDS}`,
    '}',
  ]
}
