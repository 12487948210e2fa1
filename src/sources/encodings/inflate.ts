import { createGunzip } from 'node:zlib'
import { isSystemError, messageOf } from '../../model/journal-error.js'

/** Deflate expands about a thousandfold at most, so this bounds what one step holds in memory. */
const STEP_BYTES = 8 * 1024

export function isGzip(start: Buffer): boolean {
  return start[0] === 0x1f && start[1] === 0x8b
}

/** Gives all that inflates, up to `mostBytes`, and tells `onFault` why if that is not the whole. */
export async function* inflate(
  chunks: AsyncIterable<Buffer>,
  mostBytes: number,
  onFault: (message: string) => void,
): AsyncGenerator<Buffer> {
  let left = mostBytes
  try {
    for await (const chunk of gunzip(chunks)) {
      yield chunk.subarray(0, left)
      left -= chunk.length
      if (left < 0) return onFault(`It inflates to over ${mostBytes} bytes, and is read no further. Unpack it first.`)
    }
  } catch (error) {
    if (isSystemError(error)) throw error
    onFault(`Its gzip data is cut off or damaged (${messageOf(error)}), and is read no further.`)
  }
}

/** A stream that is read in the usual way drops what it has buffered when it fails. */
async function* gunzip(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const stream = createGunzip()
  const output: Buffer[] = []
  let wake = (): void => undefined
  stream.on('data', (chunk: Buffer) => output.push(chunk))
  stream.on('error', () => undefined).on('close', () => wake())

  async function* step(input?: Buffer): AsyncGenerator<Buffer> {
    await new Promise<void>((resolve) => {
      wake = resolve
      if (stream.closed) resolve()
      else if (input) stream.write(input, () => resolve())
      else stream.end()
    })
    yield* output.splice(0)
    if (stream.errored) throw stream.errored
  }

  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += STEP_BYTES) yield* step(chunk.subarray(at, at + STEP_BYTES))
    }
    yield* step()
  } finally {
    stream.destroy()
  }
}
