import { readFileSync } from 'node:fs'
import stripJsonComments from 'strip-json-comments'
import { asObject, type JsonObject } from '../model/json.js'
import { orNothing } from '../model/or-nothing.js'

/** An agent's file of settings, which may start with a byte order mark. One that cannot be read sets nothing. */
export function settingsAt(path: string, { allowsComments = false } = {}): JsonObject {
  return asObject(
    orNothing(() => {
      const text = readFileSync(path, 'utf8').trim()
      return JSON.parse(allowsComments ? stripJsonComments(text) : text)
    }),
  )
}
