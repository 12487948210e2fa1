import type { EventRow } from '../engines/engine.js'
import type { OpenedEnvelope } from '../log/event-row.js'
import { check, is, isName, type Rule } from '../model/check.js'
import { FINGERPRINT } from '../model/document.js'
import { type EventType, isOwnType, type LogEvent, type Meta } from '../model/event.js'
import { ownStream, sessionOfStream, storable } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { isObject, nestsDeeperThan } from '../model/json.js'
import { DEEPEST_NESTING, LAST_TIME } from '../model/limits.js'
import type { Pins } from '../model/mask.js'
import { MESSAGE_STATES, TOKEN_KINDS } from '../model/message.js'
import { TITLE_SOURCES } from '../model/reading.js'
import { RELATIONS } from '../model/session-info.js'
import { fullPath, locationOf, modifiedAt } from '../model/source.js'

// Hashes say only that an event is as its writer left it. The folds rely on its shape too, and must never throw.

type Rules = Record<string, Rule>

/** An object with these fields, and perhaps with those. Others are let through: no fold reads them. */
function shape(required: Rules, optional: Rules = {}): Rule {
  return (value) => {
    if (!isObject(value)) return 'an object'
    for (const name in value) {
      const expected = Object.hasOwn(optional, name) ? optional[name]?.(value[name]) : undefined
      if (expected) return `an object whose ${name} is ${expected}`
    }
    for (const name in required) {
      const expected = required[name]?.(value[name])
      if (expected) return `an object whose ${name} is ${expected}`
    }
    return undefined
  }
}

function listOf(item: Rule): Rule {
  return (value) => {
    if (!Array.isArray(value)) return 'a list'
    const wrong = value.findIndex((each) => item(each))
    return wrong < 0 ? undefined : `a list in which each is ${item(value[wrong])}`
  }
}

function tupleOf(...items: Rule[]): Rule {
  const fits = (value: unknown): boolean => Array.isArray(value) && items.every((item, nth) => !item(value[nth]))
  return (value) => (fits(value) ? undefined : `a list of ${items.length} values of the right kinds`)
}

const recordOf =
  (item: Rule): Rule =>
  (value) =>
    is.object(value) ?? listOf(item)(Object.values(value as object))
const either =
  (one: Rule, other: Rule): Rule =>
  (value) =>
    one(value) && other(value)
const exactly =
  (only: unknown): Rule =>
  (value) =>
    value === only ? undefined : String(only)

/** PostgreSQL indexes no more than about 2,700 bytes of a row: a path, or two keys. */
const PATH_BYTES = 2600
const KEY_BYTES = PATH_BYTES / 2
/** Far beyond any call, and small enough to be summed. */
const MOST_TOKENS = 2 ** 44

const count = is.integer(0)
const absent = exactly(undefined)
const columnText: Rule = (value) => (typeof value === 'string' && storable(value) === value ? undefined : 'plain text')
const key: Rule = (value) =>
  columnText(value) ?? (Buffer.byteLength(value as string) <= KEY_BYTES ? undefined : `at most ${KEY_BYTES} bytes long`)
const name: Rule = (value) => is.name(value) ?? key(value)
const hash: Rule = (value) => (typeof value === 'string' && /^[0-9a-f]{64}$/.test(value) ? undefined : 'a SHA-256')
const number: Rule = (value) => (Number.isFinite(value) ? undefined : 'a number')
const stat: Rule = (value) =>
  typeof value === 'string' && Math.abs(modifiedAt(value) as number) <= LAST_TIME ? undefined : "a file's stat"
const usage = shape(Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, is.integer(0, MOST_TOKENS)])))
const parent = shape({ id: key, relation: is.oneOf(...RELATIONS) })
const address: Rule = (value) => tupleOf(count, count)(value) ?? listOf(count)(value)
const receipt = shape({ scope: key, key, fingerprint: is.string })

const META_RULES = {
  tenant: name,
  host: is.string,
  root: is.string,
  stat,
  movedFrom: key,
  inheritsFrom: key,
  receipt: (value) => receipt(value) ?? (Object.keys(value as object).length > 3 ? 'a receipt' : undefined),
  runId: is.string,
  inputs: listOf(is.string),
  place: address,
  mediaBytes: count,
  charge: shape({ usage }, { runId: is.string, model: is.string, report: key }),
  reports: listOf(key),
  masked: is.boolean,
  origin: shape({ journalId: name, position: is.integer(1), hash, sequence: is.integer(1), machine: is.string }),
  after: listOf(hash),
  writer: name,
} satisfies Record<keyof Meta, Rule>

/** A field means the same in every header that has it. */
const HEADER_RULES: Rules = {
  ...Object.fromEntries(
    ['source', 'sourceThere', 'generation', 'offset', 'line', 'repeats', 'keeps', 'keepsText', 'count'].map((field) => [
      field,
      count,
    ]),
  ),
  ...Object.fromEntries(['inText', 'endsLine', 'displaced', 'shadowed', 'broken'].map((field) => [field, is.boolean])),
  path: is.string,
  format: is.text,
  state: is.object,
  usage,
  model: is.string,
  summary: either(key, exactly(true)),
  before: key,
  key,
  copies: listOf(count),
  ids: listOf(either(is.string, exactly(null))),
  contextOnly: listOf(count),
  keys: recordOf(key),
  borrows: hash,
  parent,
  cwd: is.string,
}

const header = (required: Rules): Rule => shape(required, HEADER_RULES)
const SOURCE = { source: is.integer(1), path: is.string }
const OFFSET = { ...SOURCE, generation: count, offset: count, line: count }

const slice: Rule = (value) =>
  header({ format: is.text, ...(isObject(value) && ('source' in value || 'path' in value) && OFFSET) })(value)

const change = shape(
  {},
  {
    title: is.string,
    titleSource: is.oneOf(...TITLE_SOURCES),
    tags: listOf(is.string),
    addTags: listOf(is.string),
    removeTags: listOf(is.string),
    pinned: is.boolean,
    private: is.boolean,
    cwd: is.string,
    metadata: is.object,
    parent,
    format: is.text,
  },
)

const itemMessage = shape(
  { id: is.string, state: is.oneOf(...MESSAGE_STATES, 'held'), [FINGERPRINT]: is.string },
  { time: number, slot: is.string },
)
const documentChange = shape(
  {},
  {
    items: listOf(
      shape({ key: is.string, hash: is.string }, { at: count, value: tupleOf(count, count), message: itemMessage }),
    ),
    removed: listOf(is.string),
    states: listOf(tupleOf(is.string, is.oneOf(...MESSAGE_STATES))),
    order: listOf(is.string),
    digest: is.string,
  },
)

const chunk = shape({}, { text: is.string })
const runEnd = shape({}, { error: is.string, call: shape({ usage }, { model: is.string }) })

const TARGET = { position: count, hash }
const PIN_RULES = {
  keys: recordOf(key),
  aliases: recordOf(key),
  digests: recordOf(listOf(key)),
  ownRoute: exactly(true),
  pieces: listOf(tupleOf(count, count, key, either(exactly(true), absent))),
} satisfies Record<keyof Pins, Rule>
const pins = shape({}, PIN_RULES)
/** The longest is a group of base64. */
const fill: Rule = (value) => (typeof value === 'string' && /^[\0 *+/=\w]{1,4}$/.test(value) ? undefined : 'a mask')
const mask = shape(
  { ...TARGET, spans: listOf(tupleOf(count, count, either(fill, absent))) },
  { origin: shape(TARGET), everywhere: exactly(true), parts: tupleOf(count, count), pins },
)

/** Says whether an event may be in a stream, and have an owner or none. */
type Home = (envelope: OpenedEnvelope) => boolean

const inSession: Home = ({ stream, sessionId }) => sessionId !== undefined && sessionOfStream(stream) === sessionId
const inSources: Home = ({ stream }) => stream === ownStream('sources')
const inDocuments: Home = (envelope) => inSession(envelope) || inSources(envelope)
const inRun: Home = ({ stream, sessionId }) => stream.startsWith(ownStream('run', '')) && sessionId !== undefined
const inRoute: Home = ({ stream }) => stream.startsWith(ownStream('route', ''))
const under =
  (start: string): Home =>
  ({ stream }) =>
    stream.startsWith(ownStream('journal', start))

/** These say what one machine does, or what became of its log. */
export type LocalType = `sink.${string}` | 'source.registered' | 'journal.recovered' | 'journal.merged'

export function isLocalType(type: string): boolean {
  return /^(sink\..*|source\.registered|journal\.recovered|journal\.merged)$/.test(type)
}

type Shape = [home: Home, header: Rule, body?: Rule]

const SHAPES: Record<Exclude<EventType, LocalType | 'erased'>, Shape> = {
  'messages.appended': [inSession, slice],
  'session.created': [inSession, absent, change],
  'session.updated': [inSession, absent, change],
  'session.fork_started': [inSession, header({ upTo: number }), change],
  'session.forked': [inSession, absent, is.object],
  'session.ended': [inSession, absent, is.object],
  'session.archived': [inSession, absent],
  'session.unarchived': [inSession, absent],
  'session.deleted': [inSession, absent],
  'session.undeleted': [inSession, absent],
  'session.purged': [inSession, either(header({}), absent)],
  'session.rewound': [inSession, header({ key }), is.object],
  'session.compacted': [inSession, header({}), is.object],
  'session.cleared': [inSession, absent],
  'session.switched': [inSession, header({ key }), is.object],
  'source.opened': [
    inSession,
    header({
      ...SOURCE,
      format: is.text,
      mode: is.oneOf('lines', 'bytes'),
      generation: count,
      keeps: count,
      line: count,
    }),
  ],
  'source.stored': [inSession, header(OFFSET)],
  'source.moved': [inSession, header(SOURCE)],
  'source.released': [inSession, header(SOURCE)],
  'source.retired': [inSession, header(SOURCE)],
  'source.offloaded': [inSources, header(SOURCE)],
  'source.returned': [inSources, header(SOURCE)],
  'document.stored': [inDocuments, absent],
  'document.changed': [
    inDocuments,
    header({ document: is.string, path: is.string, format: is.text, generation: count }),
    documentChange,
  ],
  'run.started': [inRun, absent],
  'run.written': [inRun, header({ index: count }), shape({}, { text: is.string, chunks: listOf(chunk) })],
  'run.superseded': [inRun, absent],
  'run.text_kept': [inRun, absent],
  'run.phase_set': [inRun, absent, shape({ phase: is.string })],
  'run.cancelled': [inRun, absent, is.object],
  'run.finished': [inRun, absent, runEnd],
  'run.failed': [inRun, absent, runEnd],
  'run.interrupted': [inRun, absent, runEnd],
  'route.switched': [inRoute, absent, shape({ key, sessionId: name })],
  'route.cleared': [inRoute, absent],
  'journal.key_used': [under('keys/'), header({ sequence: count })],
  'journal.charged': [under('charges/'), header({ sessionId: name })],
  'journal.passed': [under('passed'), absent],
  'journal.places_pinned': [under('places/'), header({ places: recordOf(address) })],
  'journal.erasure_planned': [under('erasures'), absent, shape({ masks: listOf(mask) })],
  'journal.replaced': [
    ({ stream }) => stream.startsWith(ownStream('replaced', '')),
    shape(TARGET, { origin: shape(TARGET), ...PIN_RULES }),
  ],
  custom: [inSession, absent],
}

function shapeOf(type: string): Shape | undefined {
  return isOwnType(type) ? (SHAPES as Record<string, Shape>)[type] : SHAPES.custom
}

const columns = shape({
  journalId: name,
  position: is.integer(1),
  sequence: is.integer(1),
  recordedAt: is.integer(0, LAST_TIME),
  stream: name,
  owner: either(name, exactly(null)),
  type: name,
  slice: either(columnText, exactly(null)),
  digest: is.text,
  previousHash: either(hash, exactly(null)),
})

/** Gives the part of the event's `meta` that this release knows. */
export function checkEnvelope(row: EventRow, envelope: OpenedEnvelope): Meta {
  const { type, meta = {} } = envelope
  check('Its row', row, columns)
  const [isHome, headerRule] = shapeOf(type) ?? []
  check('Its type', type, () => (isHome ? undefined : 'one that this release knows'))
  check('Its stream', envelope, () => (isHome?.(envelope) ? undefined : `one for ${type}`))
  check('Its owner', row.owner, (owner) => (owner === null || isName(envelope.sessionId) ? undefined : 'a session'))
  check('Its header', envelope.header, headerRule as Rule)
  checkMeta(envelope)
  checkNesting([envelope.header, meta])
  const location = locationOf(envelope as LogEvent)
  if (location && Buffer.byteLength(fullPath(location)) > PATH_BYTES) throw invalidInput('Its path is too long.')
  if (type === 'journal.charged') check('Its charge', meta.charge, META_RULES.charge)
  return Object.fromEntries(Object.entries(meta).filter(([field]) => Object.hasOwn(META_RULES, field)))
}

export function checkMeta({ meta = {} }: OpenedEnvelope): void {
  check('Its meta', meta, shape({}, META_RULES))
}

export function checkPins(header: unknown): Pins {
  check("Its replacement's header", header, pins)
  return header as Pins
}

export function checkMediaReferences(references: unknown): void {
  check('Its media', references, listOf(shape({ prefix: is.string, hash })))
}

/** A row that holds it must be serialised. What wraps a value at the limit is allowed for. */
function checkNesting(value: unknown): void {
  if (nestsDeeperThan(value, DEEPEST_NESTING + 10)) throw invalidInput('It nests too deeply.')
}

export function checkBody({ type, sessionId }: OpenedEnvelope, body: unknown): void {
  checkNesting(body)
  check('Its body', body, shapeOf(type)?.[2] ?? is.anything)
  if (type === 'route.switched') check('Its body', body, shape({ sessionId: exactly(sessionId) }))
}
