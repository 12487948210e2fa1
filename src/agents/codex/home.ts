import { join } from 'node:path'
import { mapStrings } from '../../formats/map-strings.js'
import { asObject, asText, type JsonObject } from '../../model/json.js'
import { sharedId } from '../../model/source.js'
import type { Relocation } from '../../sources/restore/relocation.js'
import { type BytesStore, UUID } from '../../sources/stores/store.js'
import { filesAt } from '../files.js'
import { homeOf } from '../home.js'
import { type SideFolders, sideFolderStore } from '../side-files.js'
import { NAMES_FILE } from './names.js'

const THREAD = new RegExp(`rollout-[^/\\\\]*?(${UUID})[^/\\\\]*$`, 'i')

export const codexHome = (): string => homeOf(['CODEX_HOME'], '.codex')

const ROLLOUT_FOLDERS = ['sessions', 'archived_sessions']
export const rolloutFolders = (): string[] => ROLLOUT_FOLDERS.map((name) => join(codexHome(), name))

const side: SideFolders = {
  agent: 'codex',
  transcripts: () => join(codexHome(), 'sessions'),
  homeName: '.codex',
  ofSessions: ['generated_images'],
  shared: ['memories'],
  list: (sessions) =>
    new Map(
      [sessions, join(sessions, '../archived_sessions')]
        .flatMap(filesAt)
        .map((path) => [THREAD.exec(path)?.[1] ?? '', path]),
    ),
}

export const codexSideFiles: BytesStore = sideFolderStore(side)

export const CODEX_MEMORIES = sharedId(side.agent, 'memories')

export const codexRelocation: Relocation = {
  folders: [...ROLLOUT_FOLDERS, NAMES_FILE, ...side.ofSessions, ...side.shared],

  // Codex goes by the last settings in a rollout. Its earlier bytes must stay, since forks point at their offsets.
  async recordsToAdd(records, cwd): Promise<JsonObject[]> {
    const latest = new Map<unknown, JsonObject>()
    let last: JsonObject = {}
    for await (const record of records) {
      last = record
      if (isSettings(record)) latest.set(record.type, record)
    }
    const stale = [...latest.values()].filter((record) => (cwdOf(record) ?? cwd) !== cwd)
    return stale.map((record, index) => ({
      ...record,
      timestamp: last.timestamp ?? record.timestamp,
      ordinal: typeof last.ordinal === 'number' ? last.ordinal + 1 + index : undefined,
      payload: moved(record.payload, cwdOf(record) as string, cwd),
    }))
  },

  cwdAfter: (record) => (isSettings(record) ? cwdOf(record) : undefined),
}

function isSettings({ type, payload }: JsonObject): boolean {
  return type === 'turn_context' || asObject(payload).type === 'thread_settings_applied'
}

function cwdOf({ payload }: JsonObject): string | undefined {
  const { cwd, thread_settings: settings } = asObject(payload)
  return asText(cwd ?? asObject(settings).cwd)
}

/** The folders that the sandbox may write to move too. */
function moved(value: unknown, from: string, to: string): unknown {
  const isBelow = (text: string): boolean => text.startsWith(from) && /^([\\/]|$)/.test(text.slice(from.length))
  return mapStrings(value, (text) => (isBelow(text) ? to + text.slice(from.length) : text))
}
