import { rmSync } from 'node:fs'
import { expect } from 'vitest'
import { allSessions, answers } from './answers.js'
import { open } from './engines.js'
import { jsonl, scratch, tree, write } from './scratch.js'

/** A journal, and a folder in which any agent keeps its files. */
export async function agentFolder(target, options?) {
  const [root, journal] = [scratch(), await open(target, options)]
  return {
    root,
    journal,
    /** Writes records, or bytes as they are, and syncs. */
    save: (path, content) => write(path, Array.isArray(content) ? jsonl(content) : content) && journal.sync(root),

    /** Expects the log alone to give the same answers, and the same files after they are deleted. */
    async expectRecoverable(files = tree(root)) {
      const before = [await allSessions(journal), await answers(journal)]
      await journal.rebuild()
      expect([await allSessions(journal), await answers(journal)]).toEqual(before)
      rmSync(root, { recursive: true })
      await journal.restore({ all: true })
      expect(tree(root)).toEqual(files)
    },

    /** The session as another journal reads it from its export. */
    async exported(id, other) {
      let lines = ''
      for await (const chunk of journal.session(id).export({ format: 'jsonl' })) lines += chunk
      const copy = await open(other)
      await copy.sync(write(`${scratch()}/export.jsonl`, lines))
      return copy.session(id)
    },
  }
}

export const contextTexts = async (session) => (await session.context()).map(({ text }) => text)
