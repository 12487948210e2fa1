import { asObject, type JsonObject } from '../model/json.js'
import type { Reading } from '../model/reading.js'
import { readParent } from './read-session.js'

// A file that a handover wrote says so itself, so that any journal which reads it knows. Agents pass over the field.

/** Marks each record as a copy. Only the first names the parent, since an agent's own fork copies the others. */
export function markHandedOver(records: readonly JsonObject[], from: string): JsonObject[] {
  return records.map((record, index) => ({ ...record, handedOver: index === 0 ? { from } : {} }))
}

/** What the mark adds to the reading of a record that has it. */
export function readHandoverMark({ handedOver }: JsonObject, { parent }: Reading): Reading {
  return { copied: true, call: undefined, parent: parent ?? readParent(asObject(handedOver).from, 'fork') }
}
