import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { inject, onTestFinished } from 'vitest'
import { openJournal } from '../../src/index.js'
import { scratch } from './scratch.js'

/** Of the server that the whole run shares. The quick suite has none. */
export const postgresUrl = inject('postgresUrl')

export const inNewSchema = (url) => `${url}?schema=s${randomUUID().replaceAll('-', '')}`

/** Opens a journal that is closed when the test ends. */
export async function open(target, options) {
  const journal = await openJournal(target, options)
  onTestFinished(() => journal.close())
  return journal
}

/** `target()` names a new journal, for the library and the command alike. */
export const engines = [
  { name: 'sqlite', target: () => join(scratch(), 'journal.db') },
  ...(postgresUrl ? [{ name: 'postgres', target: () => inNewSchema(postgresUrl) }] : []),
]
