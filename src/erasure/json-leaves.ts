import { tryParse } from '../model/json.js'
import type { Span } from '../model/mask.js'
import { shifted } from './find-text.js'
import { tokensOf } from './json-tokens.js'

const LABEL_FIELD =
  /(^|[_-])(type|role|kind|id|ids|uuid|name|format|status|state|model|provider|api|version|branch|reason|timestamp|time)$|[a-z](Type|I[dD]s?|Uuid|UUID|Name|Status|Model|Version|Branch|Reason|At)$|^mime/
const FOLDER_FIELD = /^(cwd|root)$/
export const BINARY_CELL = '$base64'
const MASK_IN_BASE64 = 'Kioq'

/** A key, string or number of some JSON. */
export interface Leaf {
  kind: 'key' | 'string' | 'number'
  value: string
  /** The nearest key above it. */
  field: string
  path: readonly (string | number)[]
  /** Without its quotes, as it is written. */
  bytes: Buffer
  /** Where a span of those bytes is in the record. */
  locate(span: Span): Span
}

export function leavesOf(json: Buffer, locate: (span: Span) => Span = (span) => span): Leaf[] {
  const leaves: Leaf[] = []
  for (const { kind, start, end, path } of tokensOf(json)) {
    const bytes = json.subarray(start, end)
    const written = bytes.toString()
    const value = written.includes('\\') ? String(tryParse(`"${written}"`) ?? written) : written
    const field = String(path.findLast((step) => typeof step === 'string') ?? '')
    const within = (span: Span): Span => locate(shifted([span], start)[0] as Span)
    leaves.push({ kind, value, field, path: [...path], bytes, locate: within })
  }
  return leaves
}

/** Where a payload leaves a media value out, it has this number. */
export const isMediaHole = ({ kind, value }: Leaf): boolean => kind === 'number' && value === '1e999'

/** Whether it is a type, an id, a time or the like, and so no content. */
export function isLabel({ kind, field, value }: Leaf): boolean {
  return kind === 'string' && (FOLDER_FIELD.test(field) || (LABEL_FIELD.test(field) && !/\s/.test(value)))
}

export function wholeMaskOf({ kind, field, bytes: { length }, locate }: Leaf): Span[] {
  if (kind === 'number') return [locate([0, 1, '0']), locate([1, length, ' '])]
  return [locate(field === BINARY_CELL && kind === 'string' ? [0, length, MASK_IN_BASE64] : [0, length])]
}
