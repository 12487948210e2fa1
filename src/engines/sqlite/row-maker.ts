import type { StoredRow } from '../../model/table.js'

/** Names the values of raw rows. The driver's own row objects are hash tables, twice as slow to make and slow to use. */
export function rowMaker(names: readonly string[]): (values: unknown[]) => StoredRow {
  const blank = Object.fromEntries(names.map((name) => [name, null]))
  return (values) => {
    const row: StoredRow = { ...blank }
    for (let index = 0; index < names.length; index++) row[names[index] as string] = values[index]
    return row
  }
}
