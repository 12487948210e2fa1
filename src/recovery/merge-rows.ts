import type { EventRow } from '../engines/engine.js'
import { RECOVERED } from '../log/lost-ranges.js'
import { invalidInput, type JournalError } from '../model/journal-error.js'
import type { EventSource } from './event-source.js'

interface Reader {
  name: string
  rows: AsyncIterator<EventRow>
  row?: EventRow
}

/** Each position once, in order. Inputs that tell different histories are refused. */
export async function* mergeRows(sources: readonly EventSource[]): AsyncGenerator<EventRow> {
  const readers = sources.map((source): Reader => ({ name: source.name, rows: source.rows()[Symbol.asyncIterator]() }))
  const advance = async (reader: Reader): Promise<void> => {
    reader.row = (await reader.rows.next()).value ?? undefined
  }
  try {
    for (const reader of readers) await advance(reader)
    for (let last: { name: string; row: EventRow } | undefined; ; ) {
      const position = Math.min(...readers.map(({ row }) => row?.position ?? Number.POSITIVE_INFINITY))
      const holders = readers.filter(({ row }) => row?.position === position)
      const [{ name, row } = { name: '', row: undefined }] = holders
      if (!row) return
      const dissenter = holders.find((other) => other.row?.hash !== row.hash)
      if (dissenter) throw disagreement(name, dissenter.name, position)
      // Only a recovery hands a log over from one journal to the next.
      const isStranger =
        last?.row.position === position - 1 && last.row.journalId !== row.journalId && row.type !== RECOVERED
      if (last && isStranger) throw disagreement(last.name, name, position)
      yield row
      last = { name, row }
      for (const reader of holders) await advance(reader)
    }
  } finally {
    for (const { rows } of readers) await rows.return?.()
  }
}

function disagreement(one: string, other: string, position: number): JournalError {
  return invalidInput(
    `${one} and ${other} disagree at position ${position}, so they are not copies of one journal. Leave one out, or stop before it.`,
  )
}
