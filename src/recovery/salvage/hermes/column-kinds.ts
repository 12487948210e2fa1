import type { Column } from '../../../sources/documents/hermes-rows.js'
import type { Value } from '../record.js'

/** What the cells of a column look like. */
export interface Kind {
  names: RegExp
  type: 'integer' | 'real' | 'text'
  /** What a row holds that was written before the column existed. */
  fallback?: string
  fits(cell: Value): boolean
}

export const isEpoch = (cell: unknown): boolean => typeof cell === 'number' && cell >= 1e9 && cell <= 4e9
export const isNumber = (cell: unknown): boolean => typeof cell === 'number' || typeof cell === 'bigint'

const isInteger = (cell: Value): boolean => Number.isInteger(cell) || typeof cell === 'bigint'
const isFlag = (cell: Value): boolean => cell === 0 || cell === 1
const matches =
  (pattern: RegExp): Kind['fits'] =>
  (cell) =>
    typeof cell === 'string' && pattern.test(cell)

function optional(names: RegExp, type: Kind['type'], fits: Kind['fits'], fallback?: string): Kind {
  return { names, type, fallback, fits: (cell) => cell === null || fits(cell) }
}

/** The time that every row of its table has. */
export const BIRTH: Kind = { names: /^(started_at|timestamp)$/, type: 'real', fits: isEpoch }

export const ACTIVE: Kind = optional(/^active$/, 'integer', isFlag, '1')

/** A column is of the first kind that names it. */
export const KINDS: readonly Kind[] = [
  BIRTH,
  optional(/_(at|until|deadline|seen)$/, 'real', (cell) => cell === 0 || isEpoch(cell)),
  optional(/_usd$/, 'real', (cell) => isNumber(cell) && !isEpoch(cell)),
  ACTIVE,
  optional(/^(observed|compacted|archived|pinned|hidden)$|_(summary|pending|finalized)$/, 'integer', isFlag, '0'),
  optional(/^(token_count|display_order)$/, 'integer', isInteger),
  optional(/_(count|tokens|streak|generation)$/, 'integer', isInteger, '0'),
  optional(/^(cwd|git_repo_root)$/, 'text', matches(/^([/\\~.]|[a-z]:)/i)),
  optional(/^(model_config|tool_calls|origin_json)$/, 'text', matches(/^\s*([[{"]|null$)/)),
  optional(/^title_source$/, 'text', matches(/^(derived|llm|user)$/)),
  optional(/_(hash|uid)$/, 'text', matches(/^\S*$/)),
  optional(/^/, 'text', (cell) => !isNumber(cell)),
]

export function kindOf(name: string): Kind {
  return KINDS.find(({ names }) => names.test(name)) as Kind
}

export function columnNamed(name: string): Column {
  const { type, fallback = null } = kindOf(name)
  return { name, type, dflt_value: fallback, pk: name === 'id' || name === 'hash' ? 1 : 0 }
}
