const NOT_IN_A_WORD = /[^\p{L}\p{M}\p{N}_]+/gu
/** A file's name holds 255 bytes, and a character takes up to four. */
const FIRST_CHARACTERS = /^.{0,56}/u
const WINDOWS_DEVICE = /^(con|prn|aux|nul|(com|lpt)\d)$/i

/** The `Content-Disposition` of a download that is named by the words of a title, without its secrets. */
export async function attachment(title: string, extension: string): Promise<string> {
  const { redact } = await import('../formats/redact.js')
  const masked = await redact(title)
  const ascii = masked.normalize('NFKD').replace(/\p{M}/gu, '').replace(/\W/g, ' ')
  const name = encodeURIComponent(stemOf(masked.normalize('NFKC')))
  return `attachment; filename="${stemOf(ascii)}.${extension}"; filename*=UTF-8''${name}.${extension}`
}

function stemOf(text: string): string {
  const [start = ''] = FIRST_CHARACTERS.exec(text.replace(NOT_IN_A_WORD, ' ').trim()) ?? []
  const stem = start.trim().replaceAll(' ', '-')
  return WINDOWS_DEVICE.test(stem) ? `${stem}-session` : stem || 'session'
}
