import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { throwIfAborted } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import type { Page, Pages } from './pages.js'

const PAGES_PER_TURN = 256

/** Every version of every page: those of the file, then those of the WAL in its order. */
export async function* walkPages(pages: Pages, { signal, onProgress }: WorkOptions): AsyncGenerator<Page> {
  const { pageSize } = pages.shape
  for (let slot = 0; slot < pages.slots; ) {
    throwIfAborted(signal)
    for (const end = Math.min(slot + PAGES_PER_TURN, pages.slots); slot < end; slot++) yield pages.at(slot)
    onProgress?.({ done: slot * pageSize, total: pages.slots * pageSize, unit: 'bytes' })
    await yieldToEventLoop()
  }
}
