import { existsSync } from 'node:fs'
import { basename, join } from 'node:path'
import { asObject, tryParse } from '../../model/json.js'
import { namesIn } from '../../sources/paths.js'
import type { Relocation } from '../../sources/restore/relocation.js'
import type { BytesStore } from '../../sources/stores/store.js'
import type { Needs } from '../agent.js'
import { dashedProjects } from '../claude-code/stores.js'
import { memoryNeeds, memoryStore } from '../project-memory.js'
import { isHome, type SideFolders, sideFolderStore } from '../side-files.js'
import { qwenHome } from './folders.js'

const CHAT = /\/chats\/(?:archive\/)?([^/.]+)\.jsonl$/

const side: SideFolders = {
  agent: 'qwen-code',
  transcripts: () => join(qwenHome(), 'projects'),
  homeName: '.qwen',
  ofSessions: ['file-history', 'todos', 'plans'],
  shared: ['memories'],
  list: (projects) =>
    new Map(
      namesIn(projects)
        .flatMap((slug) => [join(projects, slug, 'chats'), join(projects, slug, 'chats', 'archive')])
        .flatMap((chats) => namesIn(chats).map((name) => [basename(name, '.jsonl'), join(chats, name)])),
    ),
}

export const qwenHomeStores: BytesStore[] = [
  sideFolderStore(side),
  memoryStore(side.agent, (home, slug) => isHome(side, home) || existsSync(join(home, 'projects', slug, 'chats'))),
]

export const qwenNeeds: Needs = memoryNeeds(side.agent, dashedProjects, side.shared)

export const qwenRelocation: Relocation = {
  projects: dashedProjects,
  folders: [...side.ofSessions, ...side.shared],

  // Qwen Code takes a chat whose records name another folder only if this file names the present one.
  marker(path, cwd) {
    const id = CHAT.exec(path)?.[1]
    if (id === undefined) return undefined
    const idle = { pid: 0, hostname: '', started_at: 0, qwen_version: null }
    return {
      name: `${id}.runtime.json`,
      text: `${JSON.stringify({ schema_version: 1, session_id: id, work_dir: cwd, ...idle })}\n`,
      isMetBy: (found) => asObject(tryParse(found)).work_dir === cwd,
    }
  },
}
