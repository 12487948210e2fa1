import { POINTER_BYTES } from './cells.js'
import type { Pages } from './pages.js'

/** The pages on the freelist, as far as it can be followed. Without a file header that is none. */
export function freePages(pages: Pages): Set<number> {
  const free = new Set<number>()
  let trunk = pages.find(pages.fileHeader?.firstFreelistPage ?? 0)
  while (trunk && !free.has(trunk.number)) {
    const bytes = pages.read(trunk)
    const end = (2 + bytes.readUInt32BE(POINTER_BYTES)) * POINTER_BYTES
    if (end > bytes.length) break
    free.add(trunk.number)
    for (let at = 2 * POINTER_BYTES; at < end; at += POINTER_BYTES) {
      const leaf = bytes.readUInt32BE(at)
      if (pages.find(leaf)) free.add(leaf)
    }
    trunk = pages.find(bytes.readUInt32BE(0))
  }
  return free
}
