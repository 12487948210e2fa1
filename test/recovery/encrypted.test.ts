import { execFileSync } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Encrypter, generateX25519Identity, identityToRecipient } from 'age-encryption'
import { beforeEach, describe, expect, inject, test } from 'vitest'
import { createKey, importKey, replay } from '../../src/index.js'
import { backupSource } from '../../src/recovery/backup/backup-source.js'
import { decodeSegment, readManifest } from '../../src/recovery/backup/segment.js'
import { currentKey } from '../../src/recovery/places/key.js'
import { openPlace } from '../../src/recovery/places/open-place.js'
import { outcomeOf, startCli } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'
import { has, useKey } from '../support/s3.js'
import { scratch, tree, write } from '../support/scratch.js'
import { sized } from '../support/soak.js'

const newFile = () => join(scratch(), 'journal.db')
const segmentsIn = (folder) => readdirSync(folder).filter((name) => name.includes('.segment'))

async function backedUp(target = newFile()) {
  const [journal, folder] = [await open(target), scratch()]
  await journal.session('private-id').append(say('m1', 'private text'))
  await journal.backup(folder, { encrypt: true })
  return { journal, folder, target }
}

describe('an encrypted backup', () => {
  beforeEach(async () => void (await useKey()))

  test.runIf(has('age'))('is read by the age program, and its names tell nothing of its content', async () => {
    const { journal, folder } = await backedUp()
    const identity = write(join(scratch(), 'key.txt'), process.env.SESSION_JOURNAL_KEY)
    const plain = scratch()
    await journal.backup(plain)
    const [name] = segmentsIn(folder)
    const content = execFileSync('age', ['-d', '-i', identity, join(folder, name)])
    expect(content).toEqual(readFileSync(join(plain, segmentsIn(plain)[0])))
    expect(name).not.toContain(createHash('sha256').update(content).digest('hex').slice(0, 16))
    expect(JSON.stringify(tree(folder))).not.toMatch(/private|journalId/)
  })

  test.each(engines)('on $name, stays encrypted, and loses what is purged or erased', async ({ target }) => {
    const { journal, folder } = await backedUp(target())
    const closed = () => journal.session('filler').append(say(undefined, randomBytes(30_000).toString('hex')))
    await journal.session('purged').append(say('m', 'regretted'))
    await journal.session('erased').append(say('m', 'my hunter2hunter2'))
    for (const _ of [1, 2]) await closed().then(() => journal.backup(folder))
    const held = async () => {
      const place = await openPlace(folder)
      const contents = await Promise.all([...(await place.list()).files.keys()].map((name) => place.get(name)))
      return contents.flatMap((content) => [...decodeSegment(content)].map(({ payload }) => String(payload))).join()
    }
    expect(await held()).toMatch(/regretted.*hunter2/s)

    await journal.session('purged').purge()
    expect((await journal.erase({ text: 'hunter2hunter2', yes: true })).remaining.backups).toEqual([folder])
    await journal.backup(folder)
    expect(await held()).not.toMatch(/regretted|hunter2/)
    expect(readdirSync(folder).filter((name) => !name.endsWith('.age'))).toEqual([])
    const to = target()
    expect(await replay(folder, { to })).toMatchObject({ sessions: 3, lost: [], warnings: [] })
    expect(await texts((await open(to)).session('erased'))).toEqual(await texts(journal.session('erased')))
  })

  test('writes little more than what is new, and keeps few segments', async () => {
    const { journal, folder } = await backedUp()
    await Promise.all(Array.from({ length: 200 }, (_, index) => journal.session(`s${index}`).append(say('m'))))
    await journal.backup(folder)
    const seen = new Set(segmentsIn(folder))
    const runs = sized({ quick: 24, soak: 120 })
    let written = 0
    for (let run = 0; run < runs; run++) {
      await journal.session('a').append(say(`m${run}`, randomBytes(20_000).toString('base64')))
      await journal.backup(folder)
      for (const name of readdirSync(folder).filter((name) => !seen.has(name))) {
        written += statSync(join(folder, name)).size
        if (name.includes('.segment')) seen.add(name)
      }
    }
    expect(written / (runs * 27_000)).toBeLessThan(4.5)
    expect(segmentsIn(folder).length).toBeLessThan(16)
    expect((await journal.audit({ backup: folder })).items).toEqual([])
  })

  test.each(['list', 'get', 'never'])('is read whole while it goes on, with a run after the first %s', async (call) => {
    const { journal, folder } = await backedUp()
    const goOn = () =>
      journal
        .session('a')
        .append(say(undefined, 'more'))
        .then(() => journal.backup(folder))
    const place = await openPlace(folder)
    const real = place[call]
    place[call] = (...args) => {
      place[call] = real
      return real(...args).finally(goOn)
    }
    const source = await backupSource(place)
    await goOn()
    const positions = []
    for await (const { position } of source.rows()) positions.push(position)
    expect([positions, source.warnings]).toEqual([real ? [1, 2] : [1], []])
  })

  test('is not mixed with a plain one, and is not begun without a key', async () => {
    const [journal, plain] = [(await backedUp()).journal, scratch()]
    await journal.backup(plain)
    await expect(journal.backup(plain, { encrypt: true })).rejects.toThrow('not encrypted')
    write(join(plain, 'manifest.json.age'), 'a copy that its owner made')
    expect((await journal.backup(plain)).position).toBe(1)
    await expect(journal.backup('gs://bucket/x')).rejects.toThrow('neither a folder nor s3://')
    delete process.env.SESSION_JOURNAL_KEY
    await expect(journal.backup(join(plain, 'new'), { encrypt: true })).rejects.toThrow('key create')
    expect(existsSync(join(plain, 'new'))).toBe(false)
  })

  test('is left alone under a wrong key, with or without its manifest', async () => {
    const { journal, folder } = await backedUp()
    const before = tree(folder)
    await useKey()
    await expect(journal.backup(folder)).rejects.toThrow('is not the one')
    expect(tree(folder)).toEqual(before)
    expect((await journal.audit({ backup: folder })).items).toMatchObject([{ kind: 'backup_unreadable' }])
    await expect(replay(folder, { to: newFile() })).rejects.toThrow('is not the one')
    rmSync(join(folder, 'manifest.json.age'))
    await expect(replay(folder, { to: newFile() })).rejects.toThrow('is not the one')
  })

  test.each([100, 40, -1])('gives its events when byte %i of its manifest is damaged', async (at) => {
    const { folder } = await backedUp()
    const path = join(folder, 'manifest.json.age')
    const content = readFileSync(path)
    content[(at + content.length) % content.length] = content.at(at) === 65 ? 66 : 65
    write(path, content)
    const report = await replay(folder, { to: newFile() })
    expect(report).toMatchObject({ sessions: 1, tailUnknown: true, warnings: [expect.stringContaining('manifest')] })
  })

  test('reports a segment that is cut off, and the next run writes it again', async () => {
    const { journal, folder } = await backedUp()
    const path = join(folder, segmentsIn(folder)[0])
    write(path, readFileSync(path).subarray(0, -5))
    expect((await journal.audit({ backup: folder })).items).toMatchObject([{ kind: 'backup_damaged' }])
    expect((await replay(folder, { to: newFile() })).lost).toMatchObject([{ from: 1, to: 1 }])
    await journal.backup(folder)
    expect((await journal.audit({ backup: folder })).items).toEqual([])
  })

  test('takes nothing from someone who knows only the public key', async () => {
    const { folder } = await backedUp()
    const [other, plain] = [await open(newFile()), scratch()]
    await other.session('forged').append(say('m'))
    await other.backup(plain)
    const encrypter = new Encrypter()
    encrypter.addRecipient(await identityToRecipient(process.env.SESSION_JOURNAL_KEY))
    rmSync(folder, { recursive: true })
    for (const name of readdirSync(plain))
      write(join(folder, `${name}.age`), await encrypter.encrypt(readFileSync(join(plain, name))))
    expect(await readManifest(await openPlace(folder))).toBeUndefined()
    expect(await replay(folder, { to: newFile() })).toMatchObject({ events: 0, sessions: 0 })
  })

  test('lists the sizes that were put, around the end of a chunk', async () => {
    const place = await openPlace(scratch(), { encrypt: true })
    const sizes = new Map([0, 1, 65_535, 65_536, 65_537, 131_072].map((size) => [`f${size}`, size]))
    for (const [name, size] of sizes) await place.put(name, Buffer.alloc(size))
    expect((await place.list()).files).toEqual(sizes)
    for (const [name, size] of sizes) expect((await place.get(name, size)).length).toBe(size)
    expect(await code(place.get('f65537', 65_536))).toBe('journal_corrupt')
  })
})

describe('the key', () => {
  beforeEach(() => {
    process.env.XDG_DATA_HOME = scratch()
  })
  const cli = (args, input = '') => {
    const child = startCli(args, { stdio: 'pipe' })
    child.stdin.end(input)
    return outcomeOf(child)
  }

  test('is made once, in a private file, with no journal and a plain warning', async () => {
    const { status, stdout, stderr } = await cli(['key', 'create', '--json'])
    const { key, path } = JSON.parse(stdout)
    expect([status, stderr]).toEqual([0, expect.stringContaining('A lost key is a lost backup')])
    expect([statSync(path).mode & 0o777, tree(dirname(path))]).toEqual([0o600, { 'key.txt': `${key}\n` }])
    await expect(createKey()).rejects.toThrow('There is a key already')
    await expect(importKey(await generateX25519Identity())).rejects.toThrow('There is a key already')
    expect(await importKey(key)).toEqual({ key, path })
    expect(await currentKey()).toEqual({ key, path })
    const other = await useKey()
    expect((await currentKey()).key).toBe(other)
    renameSync(path, `${path}.old`)
    await expect(createKey()).rejects.toThrow('in SESSION_JOURNAL_KEY')
  })

  test('of those that are made at once, one is kept', async () => {
    const made = await Promise.allSettled([createKey(), createKey(), createKey()])
    expect(made.flatMap(({ value }) => value ?? [])).toEqual([await currentKey()])
  })

  test('is imported as age-keygen writes it, and a wrong one is neither kept nor repeated', async () => {
    const key = await generateX25519Identity()
    for (const text of ['\n', key.slice(0, -1), `${key}\n${key}`, await identityToRecipient(key)])
      await expect(importKey(text)).rejects.toThrow(/^What was given is not a key[^\d]*$/)
    expect(existsSync(join(process.env.XDG_DATA_HOME, 'session-journal'))).toBe(false)
    const { status, stdout } = await cli(['key', 'import'], `# created: today\r\n${key}\r\n`)
    expect([status, stdout.includes(key), (await currentKey()).key]).toEqual([0, false, key])
  })

  test('is known again in a file that was saved with comments, and UTF-16 is named as the fault', async () => {
    const key = await generateX25519Identity()
    const text = `\uFEFF# created: today\r\n${key} \r\n\r\n`
    const path = write(join(process.env.XDG_DATA_HOME, 'session-journal', 'key.txt'), text)
    expect(await importKey(text)).toEqual({ key, path })
    await expect(importKey(Buffer.from(text, 'utf16le').toString())).rejects.toThrow('Save it as UTF-8')
    write(path, key.slice(0, -1))
    await expect(importKey(key)).rejects.toThrow(`${path} is not a key`)
    expect(readFileSync(path, 'utf8')).toBe(key.slice(0, -1))
  })

  test('is all that key create prints, and serves backup --encrypt', async () => {
    const [{ stdout: key }, journal, folder] = [await cli(['key', 'create']), newFile(), scratch()]
    await (await open(journal)).session('a').append(say('m'))
    expect(await cli(['--journal', journal, 'backup', folder, '--encrypt'])).toMatchObject({ status: 0, stderr: '' })
    process.env.SESSION_JOURNAL_KEY = key
    expect(await readManifest(await openPlace(folder, { encrypt: true }))).toMatchObject({ position: 1 })
  })
})

test('a bucket with a slash too few is not taken for a folder, which would be neither elsewhere nor encrypted', async () => {
  for (const place of ['s3:/bucket/laptop', 'S3:bucket', 's3:\\\\bucket'])
    await expect(openPlace(place)).rejects.toThrow('neither a folder nor s3://bucket/prefix')
  expect((await openPlace('./s3:/bucket')).isEncrypted).toBe(false)
})

test('the hook holds no code for age or S3', () => {
  const hook = readFileSync(join(inject('dist'), 'hook.js'), 'utf8')
  expect(hook.match(/age-encryption\.org|AWS4-HMAC/)?.[0]).toBeUndefined()
})
