import type { TableName } from '../../../sources/documents/hermes-rows.js'
import type { Value } from '../record.js'
import { HISTORIES } from './column-history.js'
import { isEpoch, isNumber, kindOf } from './column-kinds.js'

const ROLES = new Set<unknown>(['user', 'assistant', 'tool', 'system', 'session_meta'])
const SOURCE = /^[a-z][\w:.-]{0,63}$/

/** The kinds of a run of columns that no version of Hermes has parted. */
function runOf(table: TableName, first: string, last: string): (cells: readonly Value[], start: number) => boolean {
  const [names] = HISTORIES[table]
  const kinds = names.slice(names.indexOf(first), names.indexOf(last) + 1).map(kindOf)
  return (cells, start) =>
    start >= names.indexOf(first) &&
    start + kinds.length <= cells.length &&
    kinds.every((kind, index) => kind.fits(cells[start + index] as Value))
}

const hasSessionRun = runOf('sessions', 'started_at', 'output_tokens')
const hasUsageRun = runOf('session_model_usage', 'api_call_count', 'estimated_cost_usd')

/** Which table a record is a row of, and the key by which a session finds it. Rows of a search index are too narrow for any. */
export function shapeOf(cells: readonly Value[]): { table: TableName; key: string } | undefined {
  const [first, second, third] = cells
  const isAsWideAs = (table: TableName): boolean => cells.length >= HISTORIES[table][0].length
  if (typeof second !== 'string') return undefined
  if (first === null) return ROLES.has(third) && isAsWideAs('messages') ? { table: 'messages', key: second } : undefined
  if (typeof first !== 'string') return undefined

  // Any pair of texts passes for a prompt, since only those that a session names are used.
  if (cells.length === 2) return { table: 'system_prompts', key: first }
  // A row of usage ends much as a session does, but its numbers start earlier.
  const firstNumber = cells.findIndex(isNumber)
  if (firstNumber < HISTORIES.sessions[0].indexOf('started_at')) {
    const isUsage = isAsWideAs('session_model_usage') && hasUsageRun(cells, firstNumber)
    return isUsage ? { table: 'session_model_usage', key: first } : undefined
  }
  const isSession = SOURCE.test(second) && hasSessionRun(cells, cells.findIndex(isEpoch))
  return isSession ? { table: 'sessions', key: first } : undefined
}
