import { readOutput } from '../formats/read-output.js'
import { isObject } from '../model/json.js'
import { isMask } from '../model/mask.js'
import type { Content } from '../model/message.js'
import { isLabel, type Leaf } from './json-leaves.js'

/** From this length on, a text is not in another by chance. */
export const DISTINCTIVE_LENGTH = 16
const SHORTEST_START = 8
export const TEXT_FIELD = /text|message|content|prompt|title|display|preview|thread_name/i

export const hasText = (value: string): boolean => /\S/.test(value) && !isMask(value)
const squeezed = (text: string): string => text.replace(/\s+/g, ' ').trim()

/** What some messages say, by which it is found in their records and elsewhere. */
export class MessageTexts {
  /** Their text and reasoning. */
  readonly spoken = new Set<string>()
  /** Also the strings of their tools' input and output, and their attachments. */
  readonly strings = new Set<string>()
  readonly #fields = new Set<string>()
  #derived: { distinctive: string[]; starts: string[] } | undefined

  constructor(contents: readonly Content[] = []) {
    for (const content of contents) this.add(content)
  }

  add({ parts }: Content): void {
    this.#derived = undefined
    for (const part of parts) {
      if (part.type === 'tool_call') this.#addData(part.input, '')
      else if (part.type === 'tool_result') this.#addOutput(part.output)
      else if (part.type === 'media') this.#addData(part.data ?? part.url, '')
      else if (part.type !== 'unknown' && hasText(part.text)) {
        this.spoken.add(part.text)
        this.strings.add(part.text)
      }
    }
  }

  /** A list of content blocks keeps their types. */
  #addOutput(output: unknown): void {
    for (const item of Array.isArray(output) ? output : [output]) {
      if (!Array.isArray(output) || !isObject(item) || typeof item.type !== 'string') this.#addData(item, '')
      else {
        const [part] = readOutput([item])
        const isBlock = part?.type === 'media' || part?.text === item.text
        this.#addData(
          isBlock ? (part?.type === 'media' ? (part.data ?? part.url) : item.text) : { ...item, type: '' },
          '',
        )
      }
    }
  }

  #addData(value: unknown, field: string): void {
    if (Array.isArray(value)) for (const item of value) this.#addData(item, field)
    else if (isObject(value)) for (const [key, member] of Object.entries(value)) this.#addData(member, key)
    else if (typeof value === 'number' || (typeof value === 'string' && hasText(value))) {
      this.#fields.add(`${field}\n${value}`)
      if (typeof value === 'string') this.strings.add(value)
    }
  }

  get distinctive(): string[] {
    return this.#derive().distinctive
  }

  #derive(): { distinctive: string[]; starts: string[] } {
    this.#derived ??= {
      distinctive: [...this.strings]
        .filter(({ length }) => length >= DISTINCTIVE_LENGTH)
        .sort((a, b) => a.length - b.length),
      starts: Array.from(this.spoken, squeezed),
    }
    return this.#derived
  }

  /** Whether a leaf of one of their own records is what their reader shows as content. */
  shows(leaf: Leaf): boolean {
    const { kind, field, value, path } = leaf
    if (kind === 'key') return false
    const has = (name: string): boolean => this.#fields.has(`${name}\n${kind === 'number' ? Number(value) : value}`)
    if (path.length > 1 && has(field)) return true
    return kind === 'number'
      ? /output|result|content/i.test(field) && has('')
      : !isLabel(leaf) && this.strings.has(value)
  }

  /** For a leaf of any record: it is one of their texts, or the start of one, as a title is. */
  isRepeatedBy(leaf: Leaf): boolean {
    const { kind, field, value } = leaf
    if (kind !== 'string' || (!TEXT_FIELD.test(field) && (isLabel(leaf) || value.length < DISTINCTIVE_LENGTH)))
      return false
    if (isLabel(leaf) && field !== 'thread_name') return false
    if (this.strings.has(value)) return true
    const start = squeezed(value).replace(/ ?(…|\.\.\.)$/, '')
    // An agent may shorten or reword the rest of a title.
    const compared = /title|thread_name/i.test(field) ? 2 * DISTINCTIVE_LENGTH : undefined
    return this.#derive().starts.some((text) =>
      start.length < SHORTEST_START ? text === start : text.startsWith(start.slice(0, compared)),
    )
  }
}
