import { decodeSlice } from '../formats/slice-reader.js'
import { eventAt, type LogReader } from '../log/event-queries.js'
import { type LoadedRow, mediaBytesOf, unpack } from '../log/event-row.js'
import { decodeMedia } from '../log/media-payload.js'
import { maskBytes } from '../log/replacements.js'
import { isOwnType } from '../model/event.js'
import type { Mask, Span } from '../model/mask.js'
import type { Entry } from '../model/reading.js'
import { type Token, tokensOf } from './json-tokens.js'
import { linesWith, spansToMask, spansToMaskInString } from './mask-json.js'
import type { Passage } from './passage.js'

// Records are held together by their fields' names, their roles and types, and their ids. A mask must leave those alone.

/** The journal's other events have only ids, pointers and settings in their bodies. */
const BODY_HAS_CONTENT = /^(session\.(created|updated|fork_started|ended)|run\..*|route\.switched|sink\.refused)$/
const BODY_NAMES = /^(parent|sessionId|call|cut|slice)$/
const NAMES_SOMETHING = /(id|ids|key|ref|parent|time|timestamp|date|created|_at|tokens)$|^ts$/i
const WORD = /^[A-Za-z_.-]{1,32}$/
const FREE_FORM = ['metadata', 'input', 'output', 'data']
/** A word that is so often a key in one passage is a field's name, also if only the agent reads it. */
const MOST_IN_FIELDS = 10
const MEDIA_HOLE = '1e999'

export interface Masking {
  masks: Mask[]
  /** How many of the occurrences are in an id, a path, a time or a header, and stay. */
  unmasked: number
}

/** How to mask what was found in a passage. Gives nothing if that would wreck its records. */
export async function maskingOf(log: LogReader, passage: Passage, found: Span[]): Promise<Masking | undefined> {
  const { bytes, kind, type, sessionId } = passage
  const masking = (spans: Span[]): Masking => ({
    masks:
      spans.length > 0 ? passage.locate((kind === 'chunks' ? spansToMaskInString : spansToMask)(bytes, spans)) : [],
    unmasked: found.length - spans.length,
  })
  const isOwnBody = kind === 'body' && isOwnType(type)
  if (kind === 'envelope' || (isOwnBody && !BODY_HAS_CONTENT.test(type))) return masking([])
  if (kind === 'chunks' || kind === 'file') return masking(found)

  const tokens = tokensAround(bytes, found)
  const allBut = (stays: (token: Enclosing) => boolean): Span[] =>
    found.filter((span) => {
      const token = tokens.get(span)
      if (!token) return true
      const isSessionId = token.text === sessionId && isName(token)
      return !isSessionId && !(token.kind === 'number' && token.text === MEDIA_HOLE) && !stays(token)
    })
  if ((isOwnBody || kind === 'records') && [...tokens.values()].some((token) => isVocabulary(token, type)))
    return undefined
  if (kind === 'body') return masking(allBut(({ path }) => isOwnBody && BODY_NAMES.test(String(path[0]))))

  const inFields = [...tokens].filter(([, token]) => isField(token)).map(([span]) => span)
  if (inFields.length > MOST_IN_FIELDS) return undefined
  const reading = (entry: Entry): unknown => [shapeOf(entry), namesOf(entry)]
  const whole = masking(allBut(() => false))
  if (await readsAlike(log, whole.masks, reading)) return whole
  if (!(await readsAlike(log, masking(inFields).masks, reading))) return undefined
  const partial = masking(allBut(isName))
  return (await readsAlike(log, partial.masks, shapeOf)) ? partial : undefined
}

interface Enclosing extends Pick<Token, 'kind' | 'path'> {
  /** Only if it is short. */
  text: string | undefined
}

/** For each span that lies within one key, string or number of a line, that one. */
function tokensAround(bytes: Buffer, found: readonly Span[]): Map<Span, Enclosing> {
  const tokens = new Map<Span, Enclosing>()
  let next = 0
  for (const [from, to] of linesWith(bytes, found)) {
    for (const { kind, start, end, path } of tokensOf(bytes.subarray(from, to))) {
      for (let span = found[next]; span && span[0] < from + end; span = found[++next]) {
        if (span[0] < from + start || span[1] > from + end) continue
        const text = end - start <= 1024 ? bytes.toString('utf8', from + start, from + end) : undefined
        tokens.set(span, { kind, path: [...path], text })
      }
    }
  }
  return tokens
}

function isName({ kind, path }: Enclosing): boolean {
  return kind !== 'key' && NAMES_SOMETHING.test(path.findLast((step) => typeof step === 'string') ?? '')
}

function isField({ kind, path, text = '' }: Enclosing): boolean {
  return kind === 'key' && WORD.test(text) && !path.slice(0, -1).some(isFreeForm)
}

const isFreeForm = (step: string | number): boolean => FREE_FORM.includes(String(step))

/** A field of the record itself, or a word that says what a record or a part of it is. */
function isVocabulary({ kind, path, text = '' }: Enclosing, type: string): boolean {
  if (!WORD.test(text)) return false
  const isChunk = type === 'run.written'
  const depth = isChunk && path[0] === 'chunks' ? path.length - 2 : path.length
  if (kind === 'key') return depth <= (isChunk ? 2 : 1)
  const key = String(path.at(-1))
  if (depth === 1 && /^(format|state|titleSource)$/.test(key)) return true
  return /^(type|role)$/.test(key) && !path.some(isFreeForm)
}

function shapeOf({ message, compaction, call }: Entry): unknown {
  return [message?.role, message?.parts.map(({ type }) => type), compaction?.length, call !== undefined]
}

function namesOf(entry: Entry): unknown {
  const { id, link, parent, timestamp, rewindAfter, rewindFrom, keeps, removes, kept, message, call } = entry
  const callIds = message?.parts.map((part) => 'callId' in part && part.callId)
  const references = [link, parent, rewindAfter, rewindFrom, keeps, removes, kept, callIds]
  return [id, references, timestamp, message?.timestamp, call?.key, call?.sharedKey, call?.usage]
}

async function readsAlike(log: LogReader, masks: readonly Mask[], aspect: (entry: Entry) => unknown): Promise<boolean> {
  const read = (row: LoadedRow, bytes: Buffer): string => {
    const records = mediaBytesOf(row) === undefined ? bytes : decodeMedia(bytes).json
    const place = { stream: row.stream, sequence: row.sequence }
    return JSON.stringify(
      decodeSlice(JSON.parse(row.header as string), records, place, log.formats).entries.map(aspect),
    )
  }
  for (const { position, spans } of masks) {
    const row = await eventAt(log.db, position)
    if (row.type !== 'messages.appended' || row.codec === 'erased') continue
    const bytes = unpack(row)
    if (read(row, bytes) !== read(row, maskBytes(bytes, spans))) return false
  }
  return true
}
