import type { JsonObject } from '../model/json.js'
import type { Format, Formats } from '../model/reading.js'
import type { Parent } from '../model/session-info.js'
import type { AgentChecks } from '../recovery/audit/finding.js'
import type { RecoveryOptions, RecoveryReport } from '../recovery/recover.js'
import type { DamagedCopy } from '../recovery/salvage/damaged-copy.js'
import type { SessionWriter } from '../sources/handover/session-writer.js'
import type { Warning } from '../sources/report.js'
import type { Relocation } from '../sources/restore/relocation.js'
import type { RecordRepair } from '../sources/restore/repaired/record-repair.js'
import type { PlannedFile, Restoration } from '../sources/restore/restoration.js'
import type { Store } from '../sources/stores/store.js'
import type { Ingestion } from '../sources/stores/store-kind.js'

/** All that the journal knows of one agent. As a `Format`, it is also the reader of that agent's records. */
export interface Agent extends Format {
  /** What people call it. */
  title: string
  /** Where it keeps sessions on this machine, whether or not they exist. A folder comes after one that holds it. */
  folders(): string[]
  /** Single files that it keeps outside those folders, whether or not they exist. */
  files?(): string[]
  stores: readonly Store[]
  /** Its files record no rewind. The journal infers them, so `show` keeps those turns in view. */
  hasSilentRewinds?: boolean
  /** Matches the text by which it describes its surroundings in the user's name. A handover leaves that out. */
  setup?: RegExp

  /** The words of the command that resumes a session, if one does. */
  resume?(sessionId: string): string[] | undefined
  needs?: Needs
  relocate?: Relocation
  /** How many milliseconds after its last change the agent removes the file at this path, if it does. */
  retention?(path: string): number | undefined
  /** The sessions of a folder that a chat is in now, and that `offload` must leave. Throws if it cannot be told. */
  currentSessions?(folder: string): Promise<ReadonlySet<unknown>>
  hook?: AgentHook

  // Few runs need these, so each is loaded on first use.
  /** For a handover to this agent, which also needs `resume`. */
  write?(): Promise<SessionWriter>
  /** @internal For an agent that takes its sessions back in other files than those that they were read from. */
  planRestore?(): Promise<RestorePlanner>
  /** What a person must do before the sessions of these files resume. */
  afterRestore?(files: readonly RestoredFile[]): Promise<Warning[]>
  repair?(): Promise<RecordRepair>
  checks?(): Promise<AgentChecks>
  salvage?(): Promise<Salvage>
}

/** @internal Given the files of lines and bytes that a restore would write for an agent, gives those that it is to write. */
export type RestorePlanner = (
  files: PlannedFile[],
  ingestion: Ingestion,
  restoration: Restoration,
) => Promise<PlannedFile[]>

/** A file of a session that a restore has put in place, or found there. The cwd is the one after the map. */
export interface RestoredFile {
  /** With forward slashes. */
  path: string
  cwd?: string
}

/** What a session does not resume without. A restore brings it along, and `offload` leaves it while the session stays. */
export interface Needs {
  /** The ids of other sessions. Those that the journal lacks are passed over. */
  sessions?(session: { parent?: Parent; cwd?: string; paths: string[] }): string[]
  /** For a file that holds only what follows the lines of another, its base. */
  base?: {
    /** The id by which another file would name this one. */
    idOf(path: string): string | undefined
    namedIn(firstRecord: JsonObject): string | undefined
  }
}

/** What an agent tells its hook. Any of it may be absent or wrong. */
export interface Hint {
  sessionId?: string
  transcriptPath?: string
  agentTranscriptPath?: string
}

/** The files of one session, and the folder to journal them under. */
export interface HintedFiles {
  root: string
  paths: string[]
}

/** When a hook fires. At other moments the turn may or may not be open. */
export type HookMoment = 'start' | 'in turn' | 'after turn'

/** For each event, what its entry has besides the command. */
export type HookEvents = Readonly<Record<string, { timeout: number; async?: boolean }>>

export type AgentHook = SettingsHook | FilesHook

interface HookTraits {
  /** Whether the agent runs hooks in a POSIX shell on Windows too. */
  runsOnWindows?: boolean
  readInput(input: JsonObject): Hint & { moment?: HookMoment }
  filesOf(hint: Hint, warnings: Warning[]): HintedFiles[]
}

/** For an agent that loads what it finds in a folder of hooks or plugins. Our files there hold nothing of the user's. */
export interface FilesHook extends HookTraits {
  /** The folder that the agent makes when it first runs. */
  home(): string
  /**
   * By its path below that, each file's text. It gives the shell command JSON on stdin, and holds it as a JSON string.
   * A text that starts with `#!` is made executable, and holds the command as it is, from its second line on.
   */
  files: Readonly<Record<string, (command: string) => string>>
  /** The setting by which the agent runs no hook at all, if it is set. */
  whyOff?(): string | undefined
}

/** For an agent whose settings have, for each event, a list of groups of commands. Ours go among the user's. */
export interface SettingsHook extends HookTraits {
  /** The path of the JSON file that lists the agent's hooks, in a folder that the agent makes. */
  settings(): string
  allowsComments?: boolean
  /** The events after which a session's files may have grown. */
  events: HookEvents
  /** Those that version 0.1 installed. */
  formerEvents?: readonly string[]
  /** The setting by which the agent runs no hook at all, if it is set. */
  whyOff?(settings: JsonObject): string | undefined
  /** For an agent that runs only the hooks that another file vouches for. */
  trust?(): Promise<HookTrust>
}

/** The handler at `hooks[event][group].hooks[index]` of the settings. */
export interface HookEntry {
  event: string
  group: number
  index: number
  handler: JsonObject
  command: string
  isOurs: boolean
}

export interface HookTrust {
  /** Gives what makes that file agree with a change of the settings, if anything must. It vouches only for our entries. */
  prepare(settings: string, before: HookEntry[], after: HookEntry[]): (() => Promise<boolean>) | undefined
  whyRefused(settings: string, entries: HookEntry[]): string | undefined
}

/** Makes a new journal from a damaged database. Gives `undefined`, and makes none, if it is not this agent's. */
export type Salvage = (
  copy: DamagedCopy,
  options: RecoveryOptions,
  formats: Formats,
) => Promise<RecoveryReport | undefined>
