import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { replay } from '../../src/index.js'
import { bucketPlace } from '../../src/recovery/places/bucket.js'
import { settingsFor } from '../../src/recovery/places/s3-client.js'
import { runCli, synced } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { describeS3, useEndpoint, useKey, useProxyTo, useStandIn } from '../support/s3.js'
import { scratch } from '../support/scratch.js'

const hasty = (location, signal) => bucketPlace(location, signal, { silenceMs: 20_000, backoffMs: 1 })
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    ({ code, message }) => `${code}: ${message}`,
  )
const newFile = () => join(scratch(), 'journal.db')
const bytes = Buffer.from('content')

async function withMessage(target = newFile()) {
  const journal = await open(target)
  await journal.session('a').append(say('m1', 'one'))
  return journal
}

describeS3((server) => {
  test.each(['a b+c', 'ü/日本/😀', `q?x=1&y#z%41%`, `<'"(*!)>;:@,$`])('the prefix %s stays text', async (odd) => {
    const top = server.place()
    const place = hasty(`${top}/${odd}/`)
    await place.put('file', bytes)
    await place.within('inner').put('other', bytes)
    expect(await place.list()).toEqual({ files: new Map([['file', 7]]), folders: ['inner'] })
    expect((await hasty(top).list()).folders).toEqual([odd.split('/')[0]])
    expect(await place.get('file')).toEqual(bytes)
    expect(await failure(place.get('file', 6))).toMatch(/^journal_corrupt/)
    await place.delete('file')
    await place.delete('file')
    expect(await place.get('file')).toBeUndefined()
    expect(await place.within('none').list()).toEqual({ files: new Map(), folders: [] })
  })

  test('a listing of more than one page is whole', async () => {
    const place = hasty(`${server.place()}/a & b+c`)
    const names = Array.from({ length: 1010 }, (_, index) => `file-${index}`)
    for (let from = 0; from < names.length; from += 10)
      await Promise.all(names.slice(from, from + 10).map((name) => place.put(name, bytes)))
    const proxy = await useProxyTo(server)
    expect([...(await hasty(place.location).list()).files.keys()].sort()).toEqual(names.sort())
    expect(proxy.requests.length).toBe(2)
  })

  test.each(engines)('a backup of $name comes back, and the store learns nothing of it', async ({ target }) => {
    const proxy = await useProxyTo(server)
    const [place, journal] = [server.place(), await open(target())]
    await journal.session('private-session').append(say('private-message', 'private text in /private/path'))
    await journal.session('purged').append(say('m', 'regretted'))
    await journal.backup(place)
    const first = Object.keys(await server.objects(place))
    expect((await journal.session('purged').purge()).remaining.backups).toEqual([place])
    await journal.backup(place)

    const held = await server.objects(place)
    expect(Object.keys(held).filter((name) => first.includes(name))).toEqual(['manifest.json.age'])
    for (const [name, body] of Object.entries(held)) {
      expect(name).toMatch(/^(manifest\.json|\d{12}-\d{12}-[0-9a-f]{16}\.segment)\.age$/)
      expect(body.toString('latin1')).toMatch(/^age-encryption\.org\/v1\n/)
    }
    const seen = proxy.requests.map(({ url, headers, body }) => url + JSON.stringify(headers) + body).join()
    const { journalId } = await journal.health()
    for (const secret of ['private', 'regretted', journalId, process.env.SESSION_JOURNAL_KEY])
      expect(seen).not.toContain(secret)

    expect((await journal.audit({ backup: place })).items).toEqual([])
    const to = target()
    expect(await replay(place, { to })).toMatchObject({ sessions: 1, lost: [], warnings: [], tailUnknown: false })
    const messages = (from) => from.session('private-session').messages()
    expect(await messages(await open(to))).toEqual(await messages(journal))
  })

  test('a wrong key, a refused login, a missing bucket and a wrong clock each name their remedy', async () => {
    const [place, journal] = [server.place(), await withMessage()]
    await journal.backup(place)
    const before = await server.objects(place)
    const expectAll = async (place, message) => {
      expect(await failure(journal.backup(place))).toMatch(message)
      expect(await failure(replay(place, { to: newFile() }))).toMatch(message)
      const unreadable = { kind: 'backup_unreadable', recommendation: expect.stringMatching(message) }
      expect((await journal.audit({ backup: place })).items).toMatchObject([unreadable])
    }
    await expectAll('s3://no-such-bucket/x', /no bucket "no-such-bucket".*Create it/)
    await useKey()
    await expectAll(place, /not the one that .* was encrypted with. Set SESSION_JOURNAL_KEY/)
    for (const name of ['AWS_SECRET_ACCESS_KEY', 'AWS_ACCESS_KEY_ID']) {
      process.env[name] = 'wrong'
      await expectAll(place, /refused the login.*Check AWS_ACCESS_KEY_ID/)
      useEndpoint(server.url)
    }
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 7_200_000, shouldAdvanceTime: true })
    onTestFinished(() => void vi.useRealTimers())
    await expectAll(place, /clock differs .* by 120 minutes. Set the clock/)
    vi.useRealTimers()
    expect(await server.objects(place)).toEqual(before)
  })
})

describeS3(
  (server) => {
    test('dropped requests, lost replies and a busy store cost nothing', async () => {
      const proxy = await useProxyTo(server)
      const [place, journal] = [server.place(), await withMessage()]
      const faults = ['drop', undefined, 'lose', undefined, 503, undefined]
      proxy.fault = () => faults[(proxy.requests.length - 1) % faults.length]
      await journal.backup(place)
      await journal.session('a').append(say('m2', randomBytes(100_000).toString('hex')))
      await journal.backup(place)
      proxy.fault = undefined
      expect((await journal.audit({ backup: place })).items).toEqual([])
    })

    test('a run that is cut off at any request leaves a whole backup, and the next one finishes a purge', async () => {
      const proxy = await useProxyTo(server)
      for (let cut = 0, isDone = false; !isDone; cut++) {
        const [place, journal] = [server.place(), await withMessage()]
        await journal.session('b').append(say('m', 'regretted'))
        await journal.backup(place)
        const [old] = Object.keys(await server.objects(place)).sort()
        await journal.session('b').purge()
        const last = proxy.requests.length + cut
        proxy.fault = () => (proxy.requests.length > last ? 403 : undefined)
        isDone = (await code(journal.backup(place))) === undefined
        proxy.fault = undefined
        expect(await replay(place, { to: newFile() })).toMatchObject({ lost: [], warnings: [] })
        expect((await journal.health()).backups[0].lag > 0).toBe(!isDone)
        await journal.backup(place)
        expect(Object.keys(await server.objects(place))).not.toContain(old)
      }
    })

    test('a replay fails, rather than report a loss, when a segment is refused', async () => {
      const [place, journal] = [server.place(), await withMessage()]
      await journal.backup(place)
      const proxy = await useProxyTo(server)
      proxy.fault = ({ url }) => (url.includes('.segment') ? 403 : undefined)
      expect(await failure(replay(place, { to: newFile() }))).toMatch(/refused the login/)
    })

    test('a follower outlasts an outage', async () => {
      const proxy = await useProxyTo(server)
      const [place, journal, stop] = [server.place(), await withMessage(), new AbortController()]
      const following = journal.backup(place, { follow: true, signal: stop.signal })
      const caughtUp = () => vi.waitUntil(async () => (await journal.health()).backups[0]?.lag === 0, 60_000)
      await caughtUp()
      expect(await failure(journal.backup(`${place}/`))).toMatch(/^journal_busy/)
      let refused = 0
      proxy.fault = () => (refused++ < 6 ? 503 : undefined)
      await journal.session('a').append(say('m2', 'two'))
      await Promise.race([caughtUp(), following])
      stop.abort()
      await following
      expect((await journal.audit({ backup: place })).items).toEqual([])
    })

    test('the commands take a bucket', async () => {
      const { cli, journal } = await synced({
        a: [{ type: 'user', uuid: 'u', message: { role: 'user', content: 'hi' } }],
      })
      const place = server.place()
      expect(await cli('backup', place)).toMatchObject({ status: 0, stderr: '' })
      expect((await cli.json('audit', '--backup', place)).body.items.filter(({ path }) => path === place)).toEqual([])
      for (const line of [
        ['replay', place],
        ['salvage', journal, '--with', place],
      ]) {
        const { status, stdout } = await runCli([...line, '--to', newFile(), '--json'])
        expect([status, JSON.parse(stdout)]).toMatchObject([0, { sessions: 1, lost: [] }])
      }
    })
  },
  ['rclone'],
)

describe('a store that misbehaves', () => {
  const error = (code) => `<Error><Code>${code}</Code><Message>made-up-id</Message></Error>`

  test.each([
    [503, error('SlowDown'), {}, 6, /^journal_unavailable.*SlowDown/],
    [400, error('RequestTimeout'), {}, 6, /^journal_unavailable/],
    [400, error('ExpiredToken'), {}, 1, /refused the login \(ExpiredToken\)/],
    [403, error('RequestTimeTooSkewed'), {}, 1, /Set the clock right/],
    [301, error('PermanentRedirect'), { 'x-amz-bucket-region': 'eu-west-1' }, 1, /Set AWS_REGION to eu-west-1/],
    [404, '<html>Not found</html>', {}, 1, /status 404.*S3 address/],
    [200, '<html>Welcome</html>', {}, 1, /no whole listing/],
    [200, '<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>', {}, 1, /no whole listing/],
    [
      200,
      '<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></ListBucketResult>',
      {},
      2,
      /no whole listing/,
    ],
  ])('%i %s', async (status, body, headers, attempts, message) => {
    let requests = 0
    await useStandIn((_, response) => {
      requests++
      response.writeHead(status, headers).end(body)
    })
    const said = await failure(hasty('s3://bucket/x').list())
    expect([said, requests]).toEqual([expect.stringMatching(message), attempts])
    expect(said).not.toContain('made-up-id')
  })

  const endless = (status, size, everyMs) => (_, response) => {
    response.writeHead(status)
    const timer = setInterval(() => response.write(Buffer.alloc(size)), everyMs)
    response.on('close', () => clearInterval(timer))
  }

  test.each([
    ['is silent', () => {}, 50, /does not answer in time/],
    ['stops in a reply', (_, response) => response.write('a'), 50, /does not answer in time/],
    ['trickles', endless(200, 1, 5), 50, /does not answer in time/],
    ['cuts a reply off', (_, response) => response.write('a', () => response.destroy()), 20_000, /not available/],
    ['never ends a file', endless(200, 50_000, 1), 20_000, /larger than 100000 bytes/],
    ['never ends an error', endless(403, 50_000, 1), 20_000, /refused the login/],
  ])('one that %s is given up', async (_, answer, silenceMs, message) => {
    await useStandIn(answer)
    const place = bucketPlace('s3://bucket', undefined, { silenceMs, backoffMs: 1 })
    expect(await failure(place.get('file', 100_000))).toMatch(message)
  })

  test('a signal ends a wait, and a session token is sent and signed', async () => {
    const stop = new AbortController()
    let headers = {}
    await useStandIn((request) => {
      headers = request.headers
      stop.abort()
    })
    Object.assign(process.env, { AWS_SESSION_TOKEN: 'token', AWS_REGION: 'auto' })
    expect(await failure(hasty('s3://bucket', stop.signal).put('file', bytes))).toMatch(/^aborted/)
    expect(headers).toMatchObject({ 'x-amz-security-token': 'token', 'content-length': '7' })
    expect(headers.authorization).toMatch(/\/auto\/s3\/.*x-amz-security-token/)
  })
})

test('what is no bucket, login or endpoint is refused before any request', async () => {
  let requests = 0
  await useStandIn((_, response) => response.writeHead(403).end(String(requests++)))
  for (const place of ['s3://', 's3:///x', 's3://id:secret@bucket', 's3://bucket/../x', 's3://bucket/a\nb'])
    expect(() => hasty(place)).toThrow(/^(Name a bucket|A prefix)/)
  const good = process.env.AWS_ENDPOINT_URL
  for (const [name, value] of [
    ['AWS_ENDPOINT_URL', good.slice('http://'.length)],
    ['AWS_ENDPOINT_URL', good.replace('//', '//id:secret@')],
    ['AWS_SECRET_ACCESS_KEY', ''],
    ['AWS_ACCESS_KEY_ID', 'a\nb'],
    ['AWS_REGION', 'a/b'],
  ]) {
    useEndpoint(good)
    process.env[name] = value
    expect(() => settingsFor('bucket')).toThrow(name)
  }
  expect(requests).toBe(0)
})
