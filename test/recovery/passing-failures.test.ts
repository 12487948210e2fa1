import fs, { cpSync, existsSync, readdirSync, symlinkSync, utimesSync } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { FORMATS } from '../../src/agents/agents.js'
import { Connection } from '../../src/engines/sqlite/connection.js'
import { replay } from '../../src/index.js'
import { JournalError } from '../../src/model/journal-error.js'
import { inDataFolder } from '../../src/model/journal-name.js'
import { backupSource } from '../../src/recovery/backup/backup-source.js'
import { withLock } from '../../src/recovery/backup/lock.js'
import { withSources } from '../../src/recovery/open-sources.js'
import { openPlace } from '../../src/recovery/places/open-place.js'
import { recover } from '../../src/recovery/recover.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { useKey } from '../support/s3.js'
import { scratch, tree, write } from '../support/scratch.js'

const newFile = () => join(scratch(), 'journal.db')
const systemError = (code) => Object.assign(new Error(`${code}: made up`), { code, syscall: 'read' })
const recoverFrom = async (places, to = newFile()) =>
  recover(await Promise.all(places.map(backupSource)), { to }, FORMATS)

async function backedUp({ target = newFile(), encrypt = false } = {}) {
  const [journal, folder] = [await open(target), scratch()]
  for (const id of ['a', 'b']) await journal.session(id).append(say('m1', `text of ${id}`))
  await journal.backup(folder, { encrypt })
  return { journal, folder, target }
}

/** The place, with `onRead(nth)` before each read of a segment. */
async function withReads(folder, onRead) {
  const place = await openPlace(folder)
  let reads = 0
  const get = async (name, maxBytes) => {
    if (name.endsWith('.segment')) await onRead(++reads)
    return place.get(name, maxBytes)
  }
  return { ...place, get }
}

const fail = (error) => Promise.reject(error)

describe('a replay of a backup', () => {
  test.each(['EMFILE', 'EACCES', 'ESTALE'])('fails at %s, and declares nothing lost', async (cause) => {
    const [{ folder }, to] = [await backedUp(), newFile()]
    const place = await withReads(folder, () => fail(systemError(cause)))
    await expect(recoverFrom([place], to)).rejects.toThrow(cause)
    expect(existsSync(to)).toBe(false)
  })

  test('goes past a segment that the disk can never read', async () => {
    const place = await withReads((await backedUp()).folder, () => fail(systemError('EIO')))
    expect(await recoverFrom([place])).toMatchObject({
      lost: [{ from: 1, to: 2 }],
      warnings: [expect.stringContaining('EIO')],
    })
  })

  test.runIf(process.platform === 'linux').each([-74, -117])(
    'goes past a segment that the file system finds corrupt, with the error number %i',
    async (errno) => {
      const corrupt = Object.assign(systemError('UNKNOWN'), { errno })
      const place = await withReads((await backedUp()).folder, () => fail(corrupt))
      expect(await recoverFrom([place])).toMatchObject({ lost: [{ from: 1, to: 2 }] })
    },
  )

  test('does not undo a purge whose segment could not be read at first', async () => {
    const { journal, folder } = await backedUp()
    const older = scratch()
    cpSync(folder, older, { recursive: true })
    await journal.session('a').purge()
    await journal.backup(folder)
    // The reads are: the newest segments, the removals, the rows.
    const flaky = await withReads(folder, (nth) => nth <= 2 && fail(systemError('EIO')))
    expect(await code(recoverFrom([await openPlace(older), flaky]))).toBe('io_error')
  })

  test('fails if the backup rewrites a segment before its turn', async () => {
    const { journal, folder } = await backedUp()
    const place = await withReads(folder, async (nth) => {
      // So it is not kept in memory, as the older segments of a large backup are not.
      if (nth === 1) throw systemError('EIO')
      if (nth > 2) return
      await journal.session('a').purge()
      await journal.backup(folder)
    })
    expect(await code(recoverFrom([place]))).toBe('journal_busy')
  })

  test('does not take a store that fails for proof of the key', async () => {
    await useKey()
    const { folder } = await backedUp({ encrypt: true })
    await useKey()
    const away = new JournalError('journal_unavailable', 'It is away.')
    const place = await withReads(folder, (nth) => nth === 1 && fail(away))
    expect(await code(recoverFrom([place]))).toBe('journal_unavailable')
  })
})

describe.each(engines)('a replay of a journal on $name', ({ target }) => {
  test('fails if a session is purged while it is read', async () => {
    const { journal, target: from } = await backedUp({ target: target() })
    const replayed = withSources([from], ([source]) => {
      async function* rows() {
        await journal.session('a').purge()
        yield* source.rows()
      }
      return recover([{ ...source, rows }], { to: newFile() }, FORMATS)
    })
    expect(await code(replayed)).toBe('journal_busy')
  })
})

test('a replay fails if it cannot ask a journal how far its log reached', async () => {
  const { journal, target } = await backedUp()
  await journal.close()
  const { prepare } = Connection.prototype
  const spy = vi.spyOn(Connection.prototype, 'prepare').mockImplementation(function (text) {
    if (!text.includes('from "watermarks"')) return prepare.call(this, text)
    spy.mockRestore()
    throw Object.assign(new Error('disk I/O error'), { code: 'SQLITE_IOERR_READ' })
  })
  onTestFinished(() => spy.mockRestore())
  expect(await code(replay(target, { to: newFile() }))).toBe('io_error')
})

describe("a backup's lock", () => {
  test('is not taken from its holder because it cannot be read', async () => {
    const { journal, folder } = await backedUp()
    const lock = join(folder, '.lock')
    await withLock(await openPlace(folder), async () => {
      utimesSync(lock, 1000, 1000)
      const before = tree(folder)
      const { readFileSync } = fs
      const spy = vi.spyOn(fs, 'readFileSync').mockImplementation((path, options) => {
        if (path === lock) throw systemError('EACCES')
        return readFileSync(path, options)
      })
      syncBuiltinESMExports()
      const outcome = await code(journal.backup(folder))
      spy.mockRestore()
      syncBuiltinESMExports()
      expect([outcome, tree(folder)]).toEqual(['io_error', before])
    })
  })

  test('stops an encrypted backup that has lost it', async () => {
    await useKey()
    vi.stubEnv('XDG_DATA_HOME', scratch())
    onTestFinished(() => vi.unstubAllEnvs())
    const { journal, folder } = await backedUp({ encrypt: true })
    await journal.session('a').append(say('m2'))
    const before = tree(folder)
    const onProgress = () => {
      for (const name of readdirSync(inDataFolder('locks'))) write(inDataFolder('locks', name, '.lock'), '{}')
    }
    expect([await code(journal.backup(folder, { onProgress })), tree(folder)]).toEqual(['journal_busy', before])
  })
})

describe('an audit', () => {
  test('does not call a backup damaged that it cannot look at', async () => {
    const [{ journal }, loop] = [await backedUp(), join(scratch(), 'loop')]
    symlinkSync(loop, loop)
    expect((await journal.audit({ backup: loop })).items).toMatchObject([{ kind: 'backup_unreadable' }])
  })

  test('does not pass without the folder that it compares projections in', async () => {
    const { journal } = await backedUp()
    vi.stubEnv('TMPDIR', join(scratch(), 'gone'))
    onTestFinished(() => vi.unstubAllEnvs())
    expect(await code(journal.audit({ deep: true }))).toBe('io_error')
  })
})
