import { execFile } from 'node:child_process'
import { invalidInput, JournalError } from '../../model/journal-error.js'

export const NAME = 'session-journal'
/** Tells our definition from one that the user wrote. */
export const DESCRIPTION = "Journals AI agents' sessions. Written by session-journal service install."

export const NO_MANAGER =
  'No service manager answers here. To follow every agent and the remote, from each login on run: session-journal watch --discover'

/** What starts programs at login on one platform. */
export interface ServiceSystem {
  /** The file that defines the service. */
  path(): string
  encoding?: 'utf16le'
  /** Has the launcher run with these arguments from login on, and again whenever it ends. */
  definition(launcher: string, args: string[]): string
  /** Nothing where the system does not answer, as in a container. */
  state(): Promise<ServiceState | undefined>
  /** Takes the definition in, and starts the service anew. */
  start(): Promise<void>
  /** Also keeps it from starting again. */
  stop(state: ServiceState): Promise<void>
  /** Where to read why it ended. */
  logs(): string
}

export interface ServiceState {
  /** It starts at login. */
  enabled: boolean
  running: boolean
}

const WAIT_MS = 30_000

interface Answer {
  ok: boolean
  stdout: string
  reason: string
}

export function ask(program: string, ...args: string[]): Promise<Answer> {
  return new Promise((resolve) => {
    execFile(program, args, { timeout: WAIT_MS, windowsHide: true }, (error, stdout, stderr) => {
      const reason = stderr.trim() || (error?.killed ? 'it did not answer' : `it ended with ${error?.code}`)
      resolve({ ok: !error, stdout, reason })
    })
  })
}

export async function tell(program: string, ...args: string[]): Promise<void> {
  const { ok, reason } = await ask(program, ...args)
  if (!ok) throw new JournalError('io_error', `"${[program, ...args].join(' ')}" failed: ${reason}`)
}

export function xmlText(text: string): string {
  if (/[^\t\n\r -\uFFFD]/.test(text))
    throw invalidInput(`${JSON.stringify(text)} has a character that a service's definition cannot hold. Rename it.`)
  return text.replace(/[&<>\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`)
}
