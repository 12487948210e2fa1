import { z } from 'zod'
import { FORMATS } from '../agents/agents.js'
import { MASK } from '../formats/redact.js'
import { DAY_MS, is, readAge } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import type { SessionFilters } from '../model/session-info.js'
import type { MaskedSession } from './masked-session.js'

export const TEXT = z.string().min(1).max(2000)
export const CURSOR = TEXT.optional().describe('From the previous reply, to go on')

/** A misspelt filter that was passed over would give a wrong answer that looks right. */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = `The arguments are ${Object.keys(shape).join(', ')}.`
  return z.strictObject(shape, { error: ({ code }) => (code === 'unrecognized_keys' ? known : undefined) })
}

export const FILTERS = {
  agent: z
    .enum(FORMATS.all.map(({ name }) => name))
    .optional()
    .describe("Only this agent's sessions"),
  project: TEXT.optional().describe('A part of the path of the folder that it ran in, or "." for the current folder'),
  since: TEXT.optional().describe('An age such as 12h, 7d or 2w, or an ISO 8601 date (UTC) or time'),
  until: TEXT.optional().describe('As since. A date includes that day'),
}

export class Filters {
  /** What the database can narrow by. A session that went on after `until` may have been at work before it. */
  readonly stored: Pick<SessionFilters, 'format' | 'project' | 'since'>
  readonly #project?: string
  readonly #since: number
  readonly #until: number

  constructor({ agent, project, since, until }: z.infer<z.ZodObject<typeof FILTERS>>) {
    this.#project = project
    this.#since = since === undefined ? Number.NEGATIVE_INFINITY : readTime('since', since)
    this.#until = until === undefined ? Number.POSITIVE_INFINITY : readTime('until', until)
    if (until && /^\d{4}-\d\d-\d\d$/.test(until)) this.#until += DAY_MS - 1
    this.stored = {
      format: agent,
      project: project && longestUnmasked(project === '.' ? process.cwd() : project),
      since: since === undefined ? undefined : new Date(this.#since),
    }
  }

  /** Goes by the masked path, so that it confirms no guess at a secret in one. */
  hasProject({ project = '' }: MaskedSession): boolean {
    if (this.#project === undefined) return true
    if (this.#project === '.') return `${comparable(project)}/`.startsWith(`${comparable(process.cwd())}/`)
    return comparable(project).includes(comparable(this.#project))
  }

  overlaps(start: number, end: number = start): boolean {
    return end >= this.#since && start <= this.#until
  }
}

const comparable = (path: string): string => path.toLowerCase().replaceAll('\\', '/').replace(/\/$/, '')

/** What the stored path has too, if the masked one matches. */
function longestUnmasked(project: string): string | undefined {
  const [longest] = project
    .replace(/[\\/]$/, '')
    .split(MASK)
    .sort((a, b) => b.length - a.length)
  return longest || undefined
}

function readTime(name: string, text: string): number {
  if (is.time(text) === undefined) return Date.parse(text)
  try {
    return Math.max(Date.now() - readAge(name, text), 0)
  } catch {
    throw invalidInput(`${name} must be an age such as 12h, 7d or 2w, or an ISO 8601 date or time.`)
  }
}
