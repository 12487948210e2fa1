import { expect, test } from 'vitest'
import { attachment } from '../../src/server/attachment.js'

test.each([
  ['Fix the cart', 'Fix-the-cart', 'Fix-the-cart'],
  ['../a\\b: "c"; %41\r\nX-Y: z\0', 'a-b-c-41-X-Y-z', 'a-b-c-41-X-Y-z'],
  ['Clé\u202egpj.exe \ud800', 'Cle-gpj-exe', 'Clé-gpj-exe'],
  ['日本語', 'session', '日本語'],
  ['..', 'session', 'session'],
  ['NUL', 'NUL-session', 'NUL-session'],
  ['not.masked', 'not-masked', 'not-masked'],
  ['𠀀'.repeat(300), 'session', '𠀀'.repeat(56)],
  [`Use ghp_${'a1B2c3'.repeat(6)}`, 'Use-REDACTED', 'Use-REDACTED'],
  ['password=hunter22 fails', 'password-REDACTED-fails', 'password-REDACTED-fails'],
])('names a download safely by title %#', async (title, ascii, name) => {
  expect(await attachment(title, 'md')).toBe(
    `attachment; filename="${ascii}.md"; filename*=UTF-8''${encodeURIComponent(name)}.md`,
  )
})
