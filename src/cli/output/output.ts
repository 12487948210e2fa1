import type { Writable } from 'node:stream'
import picocolors from 'picocolors'
import { addFlag, withFlag } from '../../model/advice.js'
import { codeOf, type JournalError } from '../../model/journal-error.js'
import { safeJson, safeLine, safeLines } from './terminal-text.js'

export type Colors = ReturnType<typeof picocolors.createColors>

/** What comes before, between and after the pieces of a field that is streamed. */
type Punctuation = [opening: string, separator: string, closing: string]

function colorsFor(stream: NodeJS.WriteStream): Colors {
  return picocolors.createColors(stream.isTTY === true && stream.hasColors())
}

/** Results go to stdout, as text or as one JSON document, of the type `Json`. Everything else goes to stderr. */
export class Output<in Json = never> {
  readonly json: boolean
  /** How advice names the journal, once that is known. */
  flag: string | undefined
  readonly colors: Colors = colorsFor(process.stdout)
  readonly #stderrColors = colorsFor(process.stderr)
  readonly #stdout = new PacedWriter(process.stdout)
  #begun = false
  /** What closes the field that is being streamed, if one is. */
  #closing: string | undefined

  constructor(json: boolean) {
    this.json = json
    // With stderr gone there is nowhere to report that, and the work still matters.
    process.stderr.on('error', () => {})
  }

  /** Nobody reads stdout any more, so a long listing can stop. */
  get closed(): boolean {
    return this.#stdout.closed
  }

  /** Prints a line of plain text, which may come from anywhere. */
  line(text = ''): Promise<void> {
    return this.styled(safeLine(text))
  }

  /** Prints lines as they are, colours included. The caller has made the text in them safe. */
  styled(text: string): Promise<void> {
    return this.#stdout.write(`${text}\n`)
  }

  document(value: Json): Promise<void> {
    return this.#document(value)
  }

  #document(value: unknown): Promise<void> {
    this.#begun = true
    return this.styled(safeJson(value))
  }

  /** Prints a result as a document, or as lines for a person. */
  async report<Result extends Json>(result: Result, describe: (result: Result) => Iterable<string>): Promise<void> {
    if (this.json) await this.document(result)
    else for (const line of describe(result)) await this.line(withFlag(line, this.flag))
  }

  /** Prints `{ ...head, [key]: [...items], ...tail() }`, holding one item at a time. */
  async streamDocument<Head extends object, Key extends string, Item, Tail extends object = object>(
    this: Output<NoInfer<Head & Record<Key, Item[]> & Tail>>,
    head: Head,
    key: Key,
    items: AsyncIterable<Item> | Item[],
    tail?: () => Tail,
  ): Promise<void> {
    await this.#streamField(head, key, ['[', ',', ']'], items, safeJson)
    await this.#endDocument(tail?.())
  }

  /** Prints `{ ...head, [key]: text }`, holding one piece of the text at a time. */
  async streamTextDocument<Head extends object, Key extends string>(
    this: Output<NoInfer<Head & Record<Key, string>>>,
    head: Head,
    key: Key,
    pieces: AsyncIterable<string>,
  ): Promise<void> {
    await this.#streamField(head, key, ['"', '', '"'], pieces, (piece) => safeJson(piece).slice(1, -1))
    await this.#endDocument()
  }

  /** Prints the content of a file: exactly, unless it goes to a terminal, which it must not drive. */
  async streamFile(pieces: AsyncIterable<string>): Promise<void> {
    for await (const piece of pieces) {
      this.#begun = true
      await this.#stdout.write(process.stdout.isTTY ? safeLines(piece) : piece)
      if (this.closed) break
    }
  }

  /** Advice for a person. It comes after what was printed so far, and stays out of a pipe. */
  async note(text: string): Promise<void> {
    await this.flush()
    this.status(text)
  }

  /** A line on stderr, at once, such as the progress of a watch. */
  status(text: string): void {
    process.stderr.write(`${safeLine(withFlag(text, this.flag))}\n`)
  }

  warn(text: string): void {
    process.stderr.write(`${this.#stderrColors.yellow('warning:')} ${safeLine(withFlag(text, this.flag))}\n`)
  }

  /** A failure that does not end the command. It comes after what was printed so far. */
  async error({ message }: { message: string }): Promise<void> {
    await this.flush()
    this.#printError(message)
  }

  /** A document that failed half-way is still closed as valid JSON, with the error as its last field. */
  async fail({ code, message }: JournalError): Promise<void> {
    const inDocument = this.json && (!this.#begun || this.#closing !== undefined) && !this.closed
    const failure = addFlag({ error: { code, message } }, this.flag)
    try {
      if (inDocument) await (this.#begun ? this.#endDocument(failure) : this.#document(failure))
      await this.flush()
      if (inDocument && !this.closed) return
    } catch {
      // Stdout failed too. The first failure is the one to tell, and stderr is left for it.
    }
    this.#printError(message)
  }

  flush(): Promise<void> {
    return this.#stdout.flush()
  }

  #printError(message: string): void {
    process.stderr.write(`${this.#stderrColors.red('error:')} ${safeLine(withFlag(message, this.flag))}\n`)
  }

  /** Prints nothing before the first item is there, so that an early failure is a document of its own. */
  async #streamField<Item>(
    head: object,
    key: string,
    [opening, separator, closing]: Punctuation,
    items: AsyncIterable<Item> | Item[],
    encode: (item: Item) => string,
  ): Promise<void> {
    const begin = (): string => {
      this.#begun = true
      this.#closing = closing
      return `${safeJson({ ...head, [key]: null }).slice(0, -'null}'.length)}${opening}`
    }
    for await (const item of items) {
      const text = encode(item)
      await this.#stdout.write(`${this.#begun ? separator : begin()}${text}`)
      if (this.closed) break
    }
    if (!this.#begun) await this.#stdout.write(begin())
  }

  #endDocument(tail: object = {}): Promise<void> {
    const fields = safeJson(tail).slice('{'.length)
    const end = `${this.#closing}${fields === '}' ? '' : ','}${fields}`
    this.#closing = undefined
    return this.styled(end)
  }
}

const FLUSH_LENGTH = 32 * 1024

/** Gathers small writes, and waits for the reader, so that a slow pipe never fills memory. */
export class PacedWriter {
  readonly #stream: Writable
  #pending = ''
  #closed = false

  constructor(stream: Writable) {
    this.#stream = stream
    // Each write hears of its own failure. Without a listener, the same failure would also crash the process.
    stream.on('error', () => {})
  }

  /** Nothing more can be written: the reader has left, as `head` does, or a write failed. */
  get closed(): boolean {
    return this.#closed
  }

  async write(text: string): Promise<void> {
    this.#pending += text
    if (this.#pending.length >= FLUSH_LENGTH) await this.flush()
  }

  async flush(): Promise<void> {
    const text = this.#pending
    this.#pending = ''
    if (this.#closed || text === '') return
    const error = await new Promise((resolve) => this.#stream.write(text, resolve))
    if (!error) return
    this.#closed = true
    if (codeOf(error) !== 'EPIPE') throw error
  }
}
