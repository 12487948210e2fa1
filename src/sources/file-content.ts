import type { Log } from '../log/log.js'
import { throwIfAborted } from '../model/journal-error.js'
import { bytesOf, type Extent } from './extents.js'
import { SourceFile } from './source-file.js'

/** A file's bytes from the stored payloads, each checked against its hash. */
export async function* contentOf({ db }: Log, extents: readonly Extent[], signal: AbortSignal): AsyncGenerator<Buffer> {
  for (const extent of extents) {
    throwIfAborted(signal)
    yield await bytesOf(db, extent)
  }
}

export function holdsExactly(path: string, content: AsyncIterable<Buffer>): Promise<boolean> {
  return SourceFile.use(path, async (file) => {
    let offset = 0
    for await (const bytes of content) {
      if (!file.read(offset, bytes.length).equals(bytes)) return false
      offset += bytes.length
    }
    return offset === file.size
  })
}
