import { DEFAULT_PAGE_SIZE, type Page, type PageOptions } from '../../model/page.js'
import type { PageFlags } from '../flags.js'
import type { Output } from './output.js'
import { safeLine } from './terminal-text.js'

export interface Column<Row> {
  heading: string
  cell(row: Row): string | Promise<string>
  align?: 'right'
  /** It takes the width that a terminal has left, and wants at least this much. */
  fills?: number
  /** It is left out where a terminal is too narrow, the lowest number first. */
  optional?: number
}

/** Nothing is cut to fit a pipe, unless `COLUMNS` asks for that. */
export function terminalWidth(): number | undefined {
  const width = Number(process.env.COLUMNS) || process.stdout.columns
  return width > 0 ? Math.floor(width) : undefined
}

/** Longer lists are printed as several tables, so that neither memory nor the time to lay one out grows. */
const ROWS_PER_TABLE = 200

const BORDERS = ['top', 'top-mid', 'top-left', 'top-right', 'bottom', 'bottom-mid', 'bottom-left', 'bottom-right']
const RULES = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid']
const GAP = '  '
const NARROWEST = 8
const NO_LINES = { ...Object.fromEntries([...BORDERS, ...RULES].map((name) => [name, ''])), middle: GAP }

/** Prints nothing for no rows. Says how many there were. */
export async function printTable<Row>(
  output: Output,
  columns: Column<Row>[],
  rows: AsyncIterable<Row> | Iterable<Row>,
): Promise<number> {
  let cells: string[][] = []
  let total = 0
  for await (const row of rows) {
    if (cells.length === ROWS_PER_TABLE) {
      await output.styled(`${await layOut(output, columns, cells)}\n`)
      if (output.closed) return total
      cells = []
    }
    cells.push((await Promise.all(columns.map((column) => column.cell(row)))).map((cell) => safeLine(cell)))
    total += 1
  }
  if (cells.length > 0) await output.styled(await layOut(output, columns, cells))
  return total
}

async function layOut<Row>(output: Output, columns: Column<Row>[], cells: string[][]): Promise<string> {
  const { default: Table } = await import('cli-table3')
  const draw = (widths?: number[]): { text: string; widths: number[] } => {
    const shown = <T>(all: T[]): T[] => all.filter((_, nth) => widths?.[nth] !== 0)
    const table = new Table({
      head: shown(columns).map((column) => output.colors.bold(column.heading)),
      colAligns: shown(columns).map((column) => column.align ?? 'left'),
      colWidths: shown(widths ?? []),
      chars: NO_LINES,
      style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
    })
    table.push(...cells.map(shown))
    // Drawing fills in the widths.
    return { text: table.toString(), widths: table.options.colWidths as number[] }
  }
  const whole = draw()
  const room = terminalWidth()
  const { text } = room && widthOf(whole.widths) > room ? draw(fitted(columns, whole.widths, room)) : whole
  const lines = text.split('\n')
  return lines.map((line) => line.trimEnd()).join('\n')
}

function widthOf(widths: number[]): number {
  return widths.reduce((sum, width) => (width > 0 ? sum + width + GAP.length : sum), -GAP.length)
}

/** The width of each column, which is 0 for one that is left out. */
function fitted<Row>(columns: Column<Row>[], wanted: number[], room: number): number[] {
  const widths = wanted.map((width, nth) => Math.min(width, columns[nth]?.fills ?? width))
  const optional = columns.filter((column) => column.optional !== undefined)
  for (const column of optional.sort((a, b) => Number(a.optional) - Number(b.optional))) {
    if (widthOf(widths) > room) widths[columns.indexOf(column)] = 0
  }
  const spare = room - widthOf(widths)
  return widths.map((width, nth) => (columns[nth]?.fills ? Math.max(width + spare, NARROWEST) : width))
}

export interface List<Item> {
  page(options: PageOptions): Promise<Page<Item>>
  columns: Column<Item>[]
  /** What a person is told when there are no items. */
  empty: string
}

/** Prints as much of a list as the flags ask for, a page at a time: as a table, or as one JSON `Page`. */
export async function printList<Item>(
  output: Output<Page<NoInfer<Item>>>,
  flags: PageFlags,
  list: List<Item>,
): Promise<void> {
  let { cursor } = flags

  async function* items(): AsyncGenerator<Item> {
    let wanted = flags.all ? Number.POSITIVE_INFINITY : (flags.limit ?? DEFAULT_PAGE_SIZE)
    do {
      const page = await list.page({ limit: Math.min(wanted, DEFAULT_PAGE_SIZE), cursor })
      yield* page.items
      wanted -= page.items.length
      cursor = page.nextCursor
    } while (cursor !== undefined && wanted > 0)
  }

  if (output.json) return output.streamDocument({}, 'items', items(), () => ({ nextCursor: cursor }))
  const printed = await printTable(output, list.columns, items())
  await output.flush()
  if (output.closed) return
  if (printed === 0) await output.note(list.empty)
  else if (cursor !== undefined) await output.note('There is more. Add --all, or a higher --limit.')
}
