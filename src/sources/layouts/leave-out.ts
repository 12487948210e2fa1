import type { Root } from '../../../projections/sources.js'
import type { Limits } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'
import { startsDamaged } from './file-head.js'
import { isNamedVaguely } from './saved-file.js'

const UNRECOGNISED = 'No line at its start is a message or a record of a known agent.'
const DAMAGED = 'Each line at its start is damaged, or is not JSON in UTF-8.'
const NAME_A_FORMAT = 'To journal it all the same, name a format.'

const packedAs = (kind: string): string => `It is packed with ${kind}, and only gzip is read. Unpack it first.`

/** By how the file starts, in Latin-1. */
const CAUSES: readonly [start: RegExp, message: string][] = [
  [/^\x28\xb5\x2f\xfd/, packedAs('zstd')],
  [/^BZh\d/, packedAs('bzip2')],
  [/^\xfd7zXZ/, packedAs('xz')],
  [/^PK[^ -~]{2}/, packedAs('zip')],
  [/^.{257}ustar/s, packedAs('tar')],
  [/^(\xff\xfe\0\0|\0\0\xfe\xff)/, 'It is in UTF-32. Save it as UTF-8 or UTF-16.'],
  [
    /^(\xef\xbb\xbf)?\s*\{\s*\n\s*"/,
    'It is indented JSON, but not an array. Save one record a line, or an array of them.',
  ],
]

/** Folders hold all sorts of files. Only one that was asked for, or that may be a damaged transcript, is worth a word. */
export function whyLeftOut(
  path: string,
  text: SourceFile,
  said: Root,
  limits: Limits,
  fault?: string,
): string | undefined {
  if (!said.isFile && isNamedVaguely(path)) return undefined
  const start = text.read(0, 512).toString('latin1')
  const cause = fault ?? CAUSES.find(([pattern]) => pattern.test(start))?.[1]
  const reason = startsDamaged(text, limits)
    ? DAMAGED
    : said.isFile && (text.size > 0 || text.isDecoded) && UNRECOGNISED
  return cause ?? (reason ? `${reason} ${NAME_A_FORMAT}` : undefined)
}
