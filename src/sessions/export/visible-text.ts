// An export is often printed. These characters could drive a terminal, reorder text, or pass for the end of a line.
const HIDDEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu

/** Text with each control character shown as its escape, but for line breaks and tabs. */
export function visibleText(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(HIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** The escapes are JSON's own, so the value is unchanged. */
export function visibleJson(value: unknown): string {
  return visibleText(JSON.stringify(value))
}
