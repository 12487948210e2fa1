import { check, is } from '../../model/check.js'
import { Cursor } from '../../model/page.js'
import type { Rank } from './rank.js'
import type { Range } from './scope.js'

/** Where a page ended: the head of the log at the first page, the last hit's window, and its rank there. */
export interface Bookmark extends Range, Rank {
  head: number
}

const FIELDS = ['head', 'oldest', 'newest', 'score', 'position', 'entry', 'grade'] as const
/** Beyond this a position has no row number. */
const POSITION_RULE = is.integer(0, 2 ** 40)

export const cursors = new Cursor<number[]>('hits', ...FIELDS.map(() => 'number' as const))

export function numbersOf(bookmark: Bookmark): number[] {
  return FIELDS.map((field) => bookmark[field])
}

export function readBookmark(cursor: string | undefined): Bookmark | undefined {
  const numbers = cursors.read(cursor)
  if (!numbers) return undefined
  const bookmark = Object.fromEntries(FIELDS.map((field, at) => [field, numbers[at]])) as Record<keyof Bookmark, number>
  for (const field of ['head', 'oldest', 'newest'] as const)
    check("A cursor's position", bookmark[field], POSITION_RULE)
  return bookmark
}
