import picocolors from 'picocolors'
import type { JournalError } from '../../model/journal-error.js'
import { PacedWriter } from './paced-writer.js'
import { safeJson, safeLine } from './terminal-text.js'

export type Colors = ReturnType<typeof picocolors.createColors>

function colorsFor(stream: NodeJS.WriteStream): Colors {
  return picocolors.createColors(stream.isTTY === true && stream.hasColors())
}

/** Results go to stdout, as text or as one JSON document. Everything else goes to stderr. */
export class Output {
  readonly json: boolean
  readonly colors: Colors = colorsFor(process.stdout)
  readonly #stderrColors = colorsFor(process.stderr)
  readonly #stdout = new PacedWriter(process.stdout)
  #document: 'unwritten' | 'in_list' | 'written' = 'unwritten'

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

  document(value: object): Promise<void> {
    this.#document = 'written'
    return this.styled(safeJson(value))
  }

  /** Prints `{ ...head, [key]: [...items], ...tail() }`, holding one item at a time. */
  async streamDocument(head: object, key: string, items: AsyncIterable<unknown>, tail?: () => object): Promise<void> {
    const opening = safeJson({ ...head, [key]: [] }).slice(0, -']}'.length)
    for await (const item of items) {
      await this.#stdout.write(`${this.#document === 'in_list' ? ',' : opening}${safeJson(item)}`)
      this.#document = 'in_list'
      if (this.closed) break
    }
    if (this.#document === 'in_list') await this.#endList(tail?.() ?? {})
    else await this.document({ ...head, [key]: [], ...tail?.() })
  }

  /** Advice for a person. It comes after what was printed so far, and stays out of a pipe. */
  async note(text: string): Promise<void> {
    await this.flush()
    process.stderr.write(`${safeLine(text)}\n`)
  }

  warn(text: string): void {
    process.stderr.write(`${this.#stderrColors.yellow('warning:')} ${safeLine(text)}\n`)
  }

  /** A document that failed half-way is still closed as valid JSON, with the error as its last field. */
  async fail({ code, message }: JournalError): Promise<void> {
    const inDocument = this.json && this.#document !== 'written' && !this.closed
    const failure = { error: { code, message } }
    try {
      if (inDocument) await (this.#document === 'in_list' ? this.#endList(failure) : this.document(failure))
      await this.flush()
      if (inDocument && !this.closed) return
    } catch {
      // Stdout failed too. The first failure is the one to tell, and stderr is left for it.
    }
    process.stderr.write(`${this.#stderrColors.red('error:')} ${safeLine(message)}\n`)
  }

  flush(): Promise<void> {
    return this.#stdout.flush()
  }

  #endList(tail: object): Promise<void> {
    this.#document = 'written'
    const fields = safeJson(tail).slice('{'.length)
    return this.styled(fields === '}' ? ']}' : `],${fields}`)
  }
}
