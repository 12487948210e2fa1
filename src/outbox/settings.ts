import { check, checkOptions, is, type Rule } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import type { Role } from '../model/message.js'

/**
 * How a sink's slices are cut, formatted and paced.
 *
 * A slice is cut once, as an event that pins its messages, when the human turn after it arrives. A session's last turns
 * go out when it ends, is archived or falls idle, or at a `drain`, but not while a run is under way. A slice has 200
 * messages at most.
 */
export interface SinkSettings {
  /** New human turns in a slice: 3. */
  turns?: number
  /** Turns of the slice before that it repeats: 0. */
  overlap?: number
  /** After this long without a message, a session's last turns go out: 5 minutes. */
  idleMs?: number
  /** `user` and `assistant`. A change of this or of `toolCalls` applies to later cuts. */
  roles?: Role[]
  /** Whether tool calls and their results are sent, each cut at 2,000 characters: yes. */
  toolCalls?: boolean
  /** Templates, with `{session_id}`, `{bank_id}`, `{timestamp}` and `{user_id}`. A tag left as `name:` is dropped. */
  tags?: string[]
  /** Its values are such templates too. */
  metadata?: Record<string, string>
  /** For the templates. `{user_id}` is otherwise the session's `metadata.user_id`. */
  bank?: string
  userId?: string
  /** Names for chat threads, by their id. */
  topics?: Record<string, string>
  /** Deliveries a minute, at most: 600. */
  rate?: number
  /**
   * How many sessions are delivered at once, each in its order: 1, and 8 for the built-in sinks. After a failure, calls
   * go one at a time until one succeeds.
   */
  concurrency?: number
  /** How long one delivery may take: 10 minutes. */
  timeoutMs?: number
}

export type Settings = Required<SinkSettings>

const DEFAULTS: Settings = {
  turns: 3,
  overlap: 0,
  idleMs: 5 * 60_000,
  roles: ['user', 'assistant'],
  toolCalls: true,
  tags: [],
  metadata: {},
  bank: '',
  userId: '',
  topics: {},
  rate: 600,
  concurrency: 1,
  timeoutMs: 10 * 60_000,
}

export const SETTING_RULES: Record<keyof Settings, Rule> = {
  turns: is.integer(1, 100),
  overlap: is.integer(0, 100),
  idleMs: is.integer(0),
  roles: is.texts,
  toolCalls: is.boolean,
  tags: is.texts,
  metadata: is.object,
  bank: is.name,
  userId: is.name,
  topics: is.object,
  rate: is.integer(1),
  concurrency: is.integer(1, 64),
  timeoutMs: is.integer(1, LONGEST_TIMER_MS),
}

export function resolveSettings(given: SinkSettings = {}): Settings {
  checkOptions(given, SETTING_RULES)
  const settings = { ...DEFAULTS, ...defined(given) }
  if (settings.roles.length === 0) throw invalidInput('roles must name at least one role.')
  for (const role of settings.roles) check('A role', role, is.oneOf('user', 'assistant', 'tool', 'system'))
  for (const alias of Object.values(settings.topics)) check("A topic's name", alias, is.name)
  for (const template of [...settings.tags, ...Object.values(settings.metadata)]) checkTemplate(template)
  return settings
}

export function checkSinkName(name: unknown): asserts name is string {
  if (typeof name !== 'string' || !/^\w[\w-]{0,63}$/.test(name))
    throw invalidInput("A sink's name is 1 to 64 letters, digits, - and _.")
}

const NAMES = ['session_id', 'bank_id', 'timestamp', 'user_id'] as const
const PLACEHOLDER = new RegExp(`\\{(${NAMES.join('|')})\\}`, 'g')

export type TemplateValues = Record<(typeof NAMES)[number], string>

function checkTemplate(template: string): void {
  check('A template', template, is.string)
  if (!/[{}]/.test(template.replace(PLACEHOLDER, ''))) return
  throw invalidInput(
    `The template "${template}" has a brace that is not part of ${NAMES.map((name) => `{${name}}`).join(', ')}.`,
  )
}

export function fillTemplate(template: string, values: TemplateValues): string {
  return template.replace(PLACEHOLDER, (_, name: keyof TemplateValues) => values[name])
}
