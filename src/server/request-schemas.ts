import { z } from '@hono/zod-openapi'
import { isObject, type JsonObject } from '../model/json.js'
import { RELATIONS, STATUSES } from '../model/session-info.js'

/** Passed on as it is: a copy could lose a key such as `__proto__`. */
export const jsonObject = z.custom<JsonObject>(isObject, 'expected an object').openapi({ type: 'object' })

export const jsonValue = z.unknown().refine((value) => value !== undefined, 'expected a JSON value')
export const text = z.string().min(1)
export const count = z.int().min(0)
export const order = z.enum(['asc', 'desc'])
export const parent = z.object({ id: text, relation: z.enum(RELATIONS) }).openapi('Parent')
export const records = z
  .union([z.array(jsonObject), jsonObject], 'expected an object, or a list of objects')
  .openapi('Records')

export const DEFAULT_TTL_MS = 30_000
export const ttlMs = z
  .int()
  .min(100)
  .max(3_600_000)
  .describe('How long the client may be silent. 30 seconds by default.')

/** An object whose fields may all be left out. An unknown one is refused, since a misspelt guard would guard nothing. */
export function options<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<{ -readonly [Name in keyof Shape]: z.ZodOptional<Shape[Name]> }, z.core.$strict> {
  return z.strictObject(shape).partial()
}

export const PAGE = { limit: z.int().min(1).max(1000), cursor: text }
export const GUARD = { expectedSequence: count }
export const RECORD_OPTIONS = { ...GUARD, format: text, usage: jsonObject, model: text }
export const CREATION = {
  ...GUARD,
  id: text,
  title: z.string(),
  tags: z.array(text),
  metadata: jsonObject,
  cwd: text,
  parent,
}
export const FILTERS = {
  status: z.enum([...STATUSES, 'all']),
  format: text,
  cwd: text,
  tags: z.array(text),
  parent: text,
  since: text,
  until: text,
  missing: z.boolean(),
  includeSubagents: z.boolean(),
}
