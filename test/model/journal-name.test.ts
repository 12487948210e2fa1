import { expect, test } from 'vitest'
import { readAddress } from '../../src/engines/postgres/connection.js'
import { journalFlag, withoutPassword } from '../../src/model/journal-name.js'

test.each([
  ['postgres://ada@server:s3cret@host:5432/db', 'postgres://ada@server@host:5432/db'],
  ['postgres://ada@example.org:s3@cret@one:1,two:2/db?schema=a', 'postgres://ada@example.org@one:1,two:2/db?schema=a'],
  ['postgres://:s3cret@[::1]:5432/db', 'postgres://@[::1]:5432/db'],
  ['postgres://ada@server@host:5432/db', 'postgres://ada@server@host:5432/db'],
  ['postgres://ada@[::1]:5432/db', 'postgres://ada@[::1]:5432/db'],
])('no password is left of %s, which opens a journal', (url, bare) => {
  expect(readAddress(url, undefined).location).not.toContain('cret')
  expect(withoutPassword(url)).toBe(bare)
  expect(journalFlag(url)).not.toContain('cret')
})
