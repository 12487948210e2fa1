// Transcripts hold whatever a model or a tool wrote. These characters could drive the terminal or reorder its text.
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** Text for one line, with each control character shown as its escape. */
export function safeLine(text: string): string {
  return text.replace(UNSAFE, escaped)
}

/** As `safeLine`, but line breaks and tabs stay. */
export function safeLines(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(UNSAFE, (character) => (character === '\n' || character === '\t' ? character : escaped(character)))
}

/** JSON leaves C1 and bidirectional controls raw. Their escapes are JSON's own, so the value is unchanged. */
export function safeJson(value: unknown): string {
  return safeLine(JSON.stringify(value) ?? 'null')
}
