import { randomBytes } from 'node:crypto'
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, test, vi } from 'vitest'
import { replay } from '../../src/index.js'
import { cliFor, outcomeOf, startCli } from '../support/cli.js'
import { open } from '../support/engines.js'
import { logOf, machine } from '../support/machines.js'
import { folderOfMachine, joined, say, segmentsOf, texts } from '../support/remote.js'
import { describeS3, useKey, useProxyTo } from '../support/s3.js'
import { scratch, tree } from '../support/scratch.js'

beforeEach(useKey)

const inFile = (target = join(scratch(), 'journal.db')) => ({ path: target, target: () => target })
const noise = (bytes) => randomBytes(bytes).toString('base64').replace(/.{60}/g, '$& ')

test('a process that has lost its turn writes no more', async () => {
  const place = scratch()
  const desk = await machine(inFile(), 'desk')
  await desk.remote.add(place)
  await say(desk, 's', 'one')
  let files: object | undefined
  const takeOver = () => {
    files = Object.fromEntries(Object.entries(tree(place)).filter(([name]) => !name.includes('/claim-')))
    return logOf(desk).engine.write(({ db }) => db.updateTable('holders').set({ holderId: 'next' }).execute())
  }
  await expect(desk.remote.sync({ onProgress: takeOver })).rejects.toMatchObject({ code: 'lease_lost' })
  expect(tree(place)).toEqual(files)
})

test('a drive that goes away during a sync fails it, and its folder is not made again', async () => {
  const place = scratch()
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  await say(laptop, 'other', 'one')
  await laptop.remote.sync()
  await say(desk, 's', 'two')
  const unmount = () => rmSync(place, { recursive: true, force: true })
  await expect(desk.remote.sync({ onProgress: unmount })).rejects.toMatchObject({ code: 'journal_unavailable' })
  expect(existsSync(place)).toBe(false)
})

test('a journal with a gap shares what it has, and gets the rest from its old backup', async () => {
  const [place, backup, heirs] = [scratch(), scratch(), inFile()]
  const desk = await joined(place, 'desk')
  for (const id of ['a', 'b', 'c']) await say(desk, id, `in ${id}`)
  await desk.remote.sync()
  await desk.backup(backup)
  const segment = join(
    backup,
    readdirSync(backup).find((name) => name.endsWith('.segment')),
  )
  writeFileSync(segment, readFileSync(segment, 'latin1').replace('in b', 'in x'), 'latin1')
  expect((await replay(backup, { to: heirs.path })).lost).toMatchObject([{ from: 2, to: 2 }])

  const heir = await joined(place, 'heir', heirs)
  expect(await heir.remote.sync()).toMatchObject({ pulled: 1, warnings: [] })
  rmSync((await folderOfMachine(place, 'desk')).location, { recursive: true })
  await heir.remote.sync()
  const laptop = await joined(place, 'laptop')
  expect(await laptop.remote.sync()).toEqual({ pushed: 0, pulled: 3, warnings: [] })
  for (const id of ['a', 'b', 'c']) expect(await texts(laptop, id)).toEqual([`in ${id}`])
})

test('a replay that names a damaged backup first saves what comes after the damage', async () => {
  const [place, to] = [scratch(), join(scratch(), 'new.db')]
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  for (const [journal, id] of [
    [desk, 'lost'],
    [laptop, 'theirs'],
    [desk, 'later'],
  ]) {
    await say(journal, id, `${id} ${noise(20_000)}`)
    await journal.remote.sync()
  }
  const folder = await folderOfMachine(place, 'desk')
  rmSync(segmentsOf(folder)[0])
  await replay([folder.location, place], { to })
  expect((await (await open(to)).sessions()).items.map(({ id }) => id).sort()).toEqual(['later', 'theirs'])
})

test('once a lost machine’s folder is deleted, the remote has its events as the others have them', async () => {
  const place = scratch()
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  await say(desk, 'kept', 'the password is hunter2hunter2')
  await say(desk, 'purged', 'hunter3')
  for (const journal of [desk, laptop]) await journal.remote.sync()
  await laptop.session('purged').purge()
  await laptop.erase({ text: 'hunter2hunter2', yes: true })
  await laptop.remote.sync()
  rmSync((await folderOfMachine(place, 'desk')).location, { recursive: true })
  await laptop.remote.sync()
  const folder = await folderOfMachine(place, 'laptop')
  for (const name of (await folder.list()).files.keys()) expect(String(await folder.get(name))).not.toContain('hunter')
  const third = await joined(place, 'third')
  expect((await third.remote.sync()).warnings).toEqual([])
  expect(await texts(third, 'kept')).toEqual(await texts(laptop, 'kept'))
  expect((await third.sessions()).items).toHaveLength(1)
})

test('a journal that the first release wrote reaches another machine', async () => {
  const [place, file] = [scratch(), inFile()]
  cpSync(new URL('../fixtures/format-1/journal.db', import.meta.url), file.path)
  const [desk, laptop] = [await joined(place, 'desk', file), await joined(place, 'laptop')]
  for (const journal of [desk, laptop]) expect((await journal.remote.sync()).warnings).toEqual([])
  const contexts = async (journal) => {
    const ids = (await journal.sessions()).items.map(({ id }) => id).sort()
    return Promise.all(ids.map(async (id) => [id, (await journal.session(id).context()).map(({ parts }) => parts)]))
  }
  expect((await contexts(desk)).length).toBeGreaterThan(3)
  expect(await contexts(laptop)).toEqual(await contexts(desk))
})

test('a first push that was stopped does not upload again what arrived', async () => {
  const place = scratch()
  const desk = await joined(place, 'desk')
  for (const id of ['a', 'b']) await desk.session(id).append([{ role: 'user', content: 'x', data: noise(7_000_000) }])
  const stop = new AbortController()
  const onProgress = ({ done, total }) => done === total && stop.abort()
  await expect(desk.remote.sync({ onProgress, signal: stop.signal })).rejects.toMatchObject({ code: 'aborted' })
  const folder = await folderOfMachine(place, 'desk')
  const [first] = segmentsOf(folder)
  const { ino } = statSync(first)
  expect((await desk.remote.sync()).pushed).toBe(2)
  expect([segmentsOf(folder).length, statSync(first).ino]).toEqual([2, ino])
})

test('the command adds, syncs, shows and removes a remote', async () => {
  const place = join(scratch(), 'new folder')
  const cli = cliFor(join(scratch(), 'journal.db'))
  expect((await cli('remote', 'add')).status).toBe(2)
  expect(await cli.json('remote', 'add', place)).toMatchObject({ status: 0, body: { place, behind: 0 } })
  const desk = await joined(place, 'desk')
  await say(desk, 's', 'one')
  await desk.remote.sync()
  const [segment] = segmentsOf(await folderOfMachine(place, 'desk'))
  const whole = readFileSync(segment)
  writeFileSync(segment, whole.subarray(0, 300))
  expect(await cli('remote', 'sync')).toMatchObject({ status: 0, stderr: expect.stringMatching(/Waiting for/) })
  writeFileSync(segment, Buffer.concat([whole.subarray(0, 300), randomBytes(whole.length - 300)]))
  expect(await cli('remote', 'sync')).toMatchObject({ status: 3, stderr: expect.stringMatching(/is damaged/) })
  writeFileSync(segment, whole)
  expect((await cli('remote', 'status')).stdout).toMatch(/desk: last wrote .* has new events/)
  expect((await cli.json('remote', 'sync')).body).toEqual({ pushed: 0, pulled: 1, warnings: [] })
  expect((await cli.json('remote', 'remove')).body).toMatchObject({ place: null })
})

describeS3(
  (server) => {
    const isWrite = ({ method }) => method !== 'GET'

    test('a sync that fails at any request loses nothing, and the next one completes it', async () => {
      const [place, proxy] = [server.place(), await useProxyTo(server)]
      const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
      const said = []
      let step = 0
      for (let hasFailed = true; hasFailed; step++) {
        await say(laptop, 's', `laptop ${step}`)
        await laptop.remote.sync()
        await say(desk, 'd', `desk ${step}`)
        said.push(step)
        const failing = proxy.requests.length + step + 1
        proxy.fault = () => (proxy.requests.length >= failing ? 403 : undefined)
        hasFailed = await desk.remote.sync().then(
          () => false,
          ({ code }) => code === 'io_error' || expect.fail(code),
        )
        proxy.fault = undefined
        expect((await laptop.remote.sync()).warnings).toEqual([])
        for (const journal of [desk, laptop]) expect((await journal.remote.sync()).warnings).toEqual([])
        expect(await texts(laptop, 'd')).toEqual(said.map((step) => `desk ${step}`))
        expect(await texts(desk, 's')).toEqual(said.map((step) => `laptop ${step}`))
      }
      expect(step).toBeGreaterThan(8)
      expect((await desk.audit({ backup: place })).items).toEqual([])
    })

    test('a kill after any write leaves a backup that can be read, and that the next sync rids of purged text', async () => {
      const [place, proxy, file] = [server.place(), await useProxyTo(server), inFile()]
      const [desk, laptop] = [await joined(place, 'desk', file), await joined(place, 'laptop')]
      let step = 0
      for (let wasKilled = true; wasKilled; step++) {
        await say(desk, `gone ${step}`, 'text')
        await desk.remote.sync()
        const [old] = Object.keys(await server.objects(place))
          .filter((name) => name.includes('.segment'))
          .sort()
          .reverse()
        await desk.session(`gone ${step}`).purge()
        await say(desk, 's', `${step}`)
        let writes = 0
        const child = startCli(['--journal', file.path, 'remote', 'sync'])
        proxy.fault = (request) => void (isWrite(request) && writes++ === step && child.kill('SIGKILL'))
        wasKilled = (await outcomeOf(child)).status === null
        proxy.fault = undefined
        await vi.waitFor(async () => expect((await desk.audit({ backup: place })).status).toBe('ok'))
        await desk.remote.sync()
        expect((await laptop.remote.sync()).warnings).toEqual([])
        expect(await texts(laptop, 's')).toHaveLength(step + 1)
        expect(await server.objects(place)).not.toHaveProperty([old])
      }
      expect(step).toBeGreaterThan(4)
    })

    test('an idle sync reads one small file of each machine, and a replay needs only the key', async () => {
      const [place, proxy] = [server.place(), await useProxyTo(server)]
      const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
      for (const journal of [desk, laptop, desk, laptop]) {
        await say(journal, 's', noise(50_000))
        await journal.remote.sync()
      }
      await desk.remote.sync()
      proxy.requests.length = 0
      await desk.remote.sync()
      expect(proxy.requests.filter(isWrite)).toEqual([])
      expect(proxy.requests.map(({ received }) => received < 4000)).toEqual([true, true, true, true])

      const to = join(scratch(), 'new.db')
      expect(await replay(place, { to })).toMatchObject({ events: 4, warnings: [] })
      expect((await texts(await open(to), 's')).sort()).toEqual((await texts(desk, 's')).sort())
    })
  },
  ['rclone'],
)

test('events that a machine lost with its backup come back from another, though it has written others in their place', async () => {
  const [place, old] = [scratch(), scratch()]
  const file = inFile()
  const [desk, laptop] = [await joined(place, 'desk', file), await joined(place, 'laptop')]
  await say(desk, 's', 'one')
  await desk.remote.sync()
  const { location } = await folderOfMachine(place, 'desk')
  cpSync(location, join(old, 'backup'), { recursive: true })
  for (const suffix of ['', '-wal']) cpSync(file.path + suffix, join(old, `journal.db${suffix}`))
  await say(desk, 's', 'two')
  await desk.remote.sync()
  await laptop.remote.sync()
  await say(laptop, 's', 'three')
  await laptop.remote.sync()

  rmSync(location, { recursive: true })
  cpSync(join(old, 'backup'), location, { recursive: true })
  const putBack = await open(join(old, 'journal.db'))
  await say(putBack, 's', 'four')
  await putBack.remote.sync()
  await laptop.remote.sync()

  const third = await joined(place, 'third')
  for (const journal of [putBack, third, laptop]) {
    expect((await journal.remote.sync()).warnings).toEqual([])
    expect(await texts(journal, 's')).toEqual(['one', 'two', 'three', 'four'])
  }
})

test('what a replay went on without arrives once another machine sends it', async () => {
  const place = scratch()
  const [desk, laptop] = [await joined(place, 'desk'), await joined(place, 'laptop')]
  await say(desk, 's', 'one')
  await desk.remote.sync()
  await laptop.remote.sync()
  await say(laptop, 's', 'two')
  await laptop.remote.sync()
  rmSync((await folderOfMachine(place, 'desk')).location, { recursive: true })
  const to = join(scratch(), 'new.db')
  await replay(place, { to })
  const replayed = await open(to)
  await replayed.remote.add(place)
  expect((await replayed.remote.sync()).warnings).toEqual([])
  expect(await texts(replayed, 's')).toEqual(['two'])

  await laptop.remote.sync()
  expect(await replayed.remote.sync()).toEqual({ pushed: 0, pulled: 1, warnings: [] })
  expect(await texts(replayed, 's')).toEqual(['one', 'two'])
  expect((await replayed.remote.status()).machines.filter(({ hasNews }) => hasNews)).toEqual([])
})
