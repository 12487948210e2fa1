type ByteOrder = 'utf-16le' | 'utf-16be'

/** By the byte order mark, or by the zeros among JSON's first two characters. */
export function byteOrderOf(start: Buffer): ByteOrder | undefined {
  const hex = start.toString('hex', 0, 4)
  if (/^(fffe(?!0000)|((?!00)[0-7].00){2})/.test(hex)) return 'utf-16le'
  return /^(feff|(00(?!00)[0-7].){2})/.test(hex) ? 'utf-16be' : undefined
}

/** Half a character at the end is left for when the file has grown. */
export async function* toUtf8(chunks: AsyncIterable<Buffer>, order: ByteOrder): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(order)
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }))
}
