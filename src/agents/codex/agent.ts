import { join } from 'node:path'
import { asObject, asText } from '../../model/json.js'
import { type LinesStore, type Owner, UUID } from '../../sources/stores/store.js'
import type { Agent } from '../agent.js'
import { CODEX_MEMORIES, codexHome, codexRelocation, codexSideFiles, rolloutFolders } from './home.js'
import { codexHook } from './hook.js'
import { NAMES_FILE, threadNames } from './names.js'
import { codexReader, headerOf, parentOf } from './reader.js'

const ROLLOUT = new RegExp(`/rollout-[^/]*?(${UUID})(?:_${UUID})?\\.jsonl(\\.zst)?$`, 'i')

const ROLLOUT_ID = new RegExp(`/rollout-[^/]*(${UUID})\\.jsonl(?:\\.zst)?$`, 'i')

const rollouts: LinesStore = {
  kind: 'lines',
  matches: (path) => ROLLOUT.test(path),
  sessionOf: (path) => ROLLOUT.exec(path)?.[1],
  archive: { folders: /\/(?:archived_sessions|sessions\/\d{4}\/\d\d\/\d\d)(?=\/[^/.]+\.jsonl(?:\.zst)?$)/ },

  ownerOf(file): Owner | undefined {
    const named = ROLLOUT.exec(file.path)?.[1]
    // Without its header, a rollout of 2025 looks like flat messages.
    const format = file.format() ?? 'native'
    if (format !== codexReader.name && !(named && format === 'native')) return undefined

    const header = file.records().map(headerOf).find(Boolean) ?? {}
    // When a fork's own header is damaged, the first whole one is its parent's.
    const isOwn = !named || file.startsWhole() || header.id === named
    const sessionId = (isOwn && asText(header.id)) || named
    return sessionId === undefined ? undefined : { sessionId, parent: isOwn ? parentOf(header) : undefined }
  },
}

export const codex: Agent = {
  ...codexReader,
  title: 'Codex',
  folders: rolloutFolders,
  files: () => [join(codexHome(), NAMES_FILE)],
  stores: [rollouts, threadNames, codexSideFiles],
  setup: /^<environment_context>/,
  resume: (sessionId) => ['codex', 'resume', sessionId],
  relocate: codexRelocation,
  needs: {
    sessions: () => [CODEX_MEMORIES],
    // A fork or a revert points into a rollout. The last id in a file's name is the rollout's, whatever the field is called.
    base: {
      idOf: (path) => ROLLOUT_ID.exec(path)?.[1],
      namedIn: (record) => asText(asObject(headerOf(record)?.history_base).thread_id),
    },
  },
  hook: codexHook,
  checks: async () => (await import('./checks.js')).codexChecks,
  write: async () => (await import('./write.js')).codexWriter,
  repair: async () => (await import('./repair.js')).codexRepair,
}
