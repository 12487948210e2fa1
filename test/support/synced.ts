import { readFileSync } from 'node:fs'
import { SESSION, transcriptPath } from './claude-code.js'
import { open } from './engines.js'
import { scratch, write } from './scratch.js'

/** A journal and an agent's folder with one transcript, which `save` writes and syncs. */
export async function syncedFolder(target, options?) {
  const root = scratch()
  const path = transcriptPath(root)
  const journal = await open(target, options)
  return {
    root,
    path,
    journal,
    session: journal.session(SESSION),
    save: (content) => write(path, content) && journal.sync(root),
    async restored(more?) {
      const to = scratch()
      await journal.restore({ ids: [SESSION], to, ...more })
      return readFileSync(transcriptPath(to), 'utf8')
    },
  }
}
