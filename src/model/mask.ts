/** Fields whose value only its issuer can read or check. An API refuses a request in which one is masked. */
export const OPAQUE_FIELD = /signature|encrypted|redacted|^(data|image|file_?data|file_?uri)$|url$/i

/** What a model is given in place of a masked file. */
export const ERASED_MEDIA = '[Erased attachment]'

/** Whether an erasure has masked all of a value, or all of a data URL's bytes. */
export function isMask(value: unknown): boolean {
  return typeof value === 'string' && value.endsWith('*') && /^(data:[^,]*,)?\*+$/.test(value)
}

/** Bytes of a payload to mask, less the one at `end`. `fill` is a few Latin-1 characters to repeat there, by default `*`. */
export type Span = [start: number, end: number, fill?: string]

/** What an erasure masks in one event. */
export interface Mask {
  position: number
  spans: Span[]
  /** It hides a text, and not one message, so a string that it changes is masked wherever the session has it again. */
  everywhere?: true
}

/** A line or a JSON string of a payload, with the digest that it had before it was masked. */
export type MaskedPiece = [offset: number, length: number, digest: string, everywhere?: true]

/** What followed from a payload's text before it was masked, and must not change with it. Records go by their index. */
export interface Pins {
  /** The message keys that were derived from the text. */
  keys?: Record<number, string>
  /** The same keys, under those that the masked text would give. By these a masked copy of a file has the same messages. */
  aliases?: Record<string, string>
  /** The digests of each earlier form of a record, by which an append of it is known as a repeat. */
  digests?: Record<number, string[]>
  /** The key of a route is the journal's own, and no tenant's. */
  ownRoute?: true
  /** By these a sync knows the text again, in the file or document that the payload came from. */
  pieces?: MaskedPiece[]
}

/** Names an event in the log that has this. */
export interface Target {
  position: number
  hash: string
  /** If it was pulled, where its writer has it. Other machines know it by this. */
  origin?: { position: number; hash: string }
}

/** In `journal.erasure_planned`. */
export interface PlannedMask extends Mask, Target {
  /** If the payload has media, where its values and its JSON begin. That differs between machines. */
  parts?: [values: number, json: number]
  /** Those of another machine's replacement. This one may never have had the text to derive them from. */
  pins?: Pins
}

/** Of `journal.replaced`. It names the original, also when it replaces a replacement. */
export interface ReplacementHeader extends Pins, Target {}
