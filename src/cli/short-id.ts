import type { Journal } from '../index.js'
import { codeOf } from '../model/journal-error.js'

/** An id that begins with its time needs more than the first of these. */
const LENGTHS = [8, 13, 18]
const SUBAGENT_LENGTH = 12

/** A start of an id by which commands find that session and no other, or else all of it. */
export async function shortId(journal: Journal, id: string): Promise<string> {
  const [own = '', ...below] = id.split(':')
  const subagent = below.length > 0 ? `:${below.join(':').slice(0, SUBAGENT_LENGTH)}` : ''
  for (const length of LENGTHS) {
    const short = own.slice(0, length) + subagent
    if (short.length >= id.length - 4 || !short.isWellFormed()) break
    try {
      if ((await journal.resolve(short)).id === id) return short
    } catch (error) {
      if (codeOf(error) !== 'session_ambiguous' && codeOf(error) !== 'session_not_found') throw error
    }
  }
  return id
}
