/** UTF-8, or the UTF-16 that its first bytes announce. */
export function textOfFile(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2)
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes)
}
