import type { Page, PageOptions } from '../index.js'

/** All the items of a list, a page at a time. */
export async function* eachItem<Item>(list: (page: PageOptions) => Promise<Page<Item>>): AsyncGenerator<Item> {
  let cursor: string | undefined
  do {
    const page = await list({ limit: 1000, cursor })
    yield* page.items
    cursor = page.nextCursor
  } while (cursor !== undefined)
}
