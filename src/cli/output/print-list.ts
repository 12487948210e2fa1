import { DEFAULT_PAGE_SIZE, type Page, type PageOptions } from '../../model/page.js'
import type { PageFlags } from '../flags/page-flags.js'
import type { Output } from './output.js'
import { type Column, printTable } from './print-table.js'

export interface List<Item> {
  page(options: PageOptions): Promise<Page<Item>>
  columns: Column<Item>[]
  /** What a person is told when there are no items. */
  empty: string
}

/** Prints as much of a list as the flags ask for, a page at a time: as a table, or as one JSON `Page`. */
export async function printList<Item>(output: Output, flags: PageFlags, list: List<Item>): Promise<void> {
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
