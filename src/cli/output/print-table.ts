import type { Output } from './output.js'
import { safeLine } from './terminal-text.js'

export interface Column<Row> {
  heading: string
  cell(row: Row): string
  align?: 'right'
}

/** Longer lists are printed as several tables, so that neither memory nor the time to lay one out grows. */
const ROWS_PER_TABLE = 200

const BORDERS = ['top', 'top-mid', 'top-left', 'top-right', 'bottom', 'bottom-mid', 'bottom-left', 'bottom-right']
const RULES = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid']
const NO_LINES = { ...Object.fromEntries([...BORDERS, ...RULES].map((name) => [name, ''])), middle: '  ' }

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
    cells.push(columns.map((column) => safeLine(column.cell(row))))
    total += 1
  }
  if (cells.length > 0) await output.styled(await layOut(output, columns, cells))
  return total
}

async function layOut<Row>(output: Output, columns: Column<Row>[], cells: string[][]): Promise<string> {
  const { default: Table } = await import('cli-table3')
  const table = new Table({
    head: columns.map((column) => output.colors.bold(column.heading)),
    colAligns: columns.map((column) => column.align ?? 'left'),
    chars: NO_LINES,
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 },
  })
  table.push(...cells)
  const lines = table.toString().split('\n')
  return lines.map((line) => line.trimEnd()).join('\n')
}
