import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { generateX25519Identity } from 'age-encryption'
import { AwsClient } from 'aws4fetch'
import { afterAll, beforeAll, beforeEach, describe, onTestFinished, vi } from 'vitest'
import { findProgram, freePort } from '../../scripts/postgres-cluster.js'
import { isSoak } from './soak.js'

const LOGIN = { accessKeyId: 'made-up-id', secretAccessKey: 'made/up+secret' }

/** Whether a program is installed. With `REQUIRE_SERVERS` it must be. */
export function has(program) {
  if (findProgram(program)) return true
  if (process.env.REQUIRE_SERVERS) throw new Error(`REQUIRE_SERVERS is set, but ${program} is not installed.`)
  return false
}

/** Sets a new key for this test and its children. */
export async function useKey() {
  process.env.SESSION_JOURNAL_KEY = await generateX25519Identity()
  return process.env.SESSION_JOURNAL_KEY
}

/** Points this test and its children at a server. The login is never set without it, so nothing goes to Amazon. */
export function useEndpoint(url) {
  const login = { AWS_ACCESS_KEY_ID: LOGIN.accessKeyId, AWS_SECRET_ACCESS_KEY: LOGIN.secretAccessKey }
  Object.assign(process.env, { AWS_ENDPOINT_URL: url, ...login })
}

const ARGUMENTS = {
  rclone: (folder, port) => {
    mkdirSync(join(folder, 'buckets'))
    const login = `${LOGIN.accessKeyId},${LOGIN.secretAccessKey}`
    return ['serve', 's3', join(folder, 'buckets'), `--addr=127.0.0.1:${port}`, `--auth-key=${login}`]
  },
  async weed(folder, port) {
    const credentials = [{ accessKey: LOGIN.accessKeyId, secretKey: LOGIN.secretAccessKey }]
    const identities = [{ name: 'tests', credentials, actions: ['Admin', 'Read', 'List', 'Write'] }]
    writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }))
    const names = [
      's3.port.grpc',
      ...['master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]),
    ]
    const ports = new Set([port])
    while (ports.size <= names.length) ports.add(await freePort())
    return [
      ...['server', '-s3', `-dir=${folder}`, `-s3.config=${join(folder, 's3.json')}`],
      ...['-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.telemetry=false', '-s3.port.iceberg=0'],
      ...['s3.port', ...names].map((name, index) => `-${name}=${[...ports][index]}`),
      ...['filer', 's3'].map((part) => `-${part}.localSocket=${join(folder, `${part}.sock`)}`),
      ...['-master.raftHashicorp', '-master.electionTimeout=1s', '-master.volumeSizeLimitMB=1024', '-volume.max=64'],
    ]
  },
}

/** Starts `weed` or `rclone` on loopback with one bucket. `place()` names a new prefix in it. */
export async function startS3(program) {
  const folder = mkdtempSync(join(tmpdir(), 's3-'))
  const port = await freePort()
  const options = { cwd: folder, env: { HOME: folder, TMPDIR: folder }, stdio: 'ignore' }
  const child = spawn(findProgram(program), await ARGUMENTS[program](folder, port), options)
  const ended = once(child, 'exit')
  const url = `http://127.0.0.1:${port}`
  const client = new AwsClient({ ...LOGIN, service: 's3', region: 'us-east-1', retries: 0 })
  const send = async (path, options) => {
    const reply = await client.fetch(`${url}/${path}`, { signal: AbortSignal.timeout(20_000), ...options })
    return { ok: reply.ok, body: Buffer.from(await reply.arrayBuffer()) }
  }
  const server = {
    url,
    place: () => `s3://bucket/${randomUUID()}`,
    /** Every object below a place, by its name there, as the server has it. A thousand at most. */
    async objects(place) {
      const prefix = `${place.slice('s3://bucket/'.length)}/`
      const page = String((await send(`bucket?list-type=2&prefix=${prefix}`)).body)
      const keys = [...page.matchAll(/<Key>(.*?[^/])<\/Key>/g)].map(([, key]) => key)
      const read = async (key) => [key.slice(prefix.length), (await send(`bucket/${key}`)).body]
      return Object.fromEntries(await Promise.all(keys.map(read)))
    },
    async stop() {
      child.kill('SIGKILL')
      await ended
      rmSync(folder, { recursive: true, force: true })
    },
  }
  const takesWrites = async () => {
    await send('bucket', { method: 'PUT' })
    if (!(await send('bucket/ready', { method: 'PUT', body: 'yes' })).ok) throw new Error(`${program} takes no writes.`)
  }
  await vi.waitFor(takesWrites, { timeout: 100_000, interval: 200 }).catch(async (error) => {
    await server.stop()
    throw error
  })
  return server
}

/** A suite for each real server, at full size only. Each test has the server's variables and a new key. */
export function describeS3(define, programs = ['rclone', 'weed']) {
  for (const program of programs) {
    describe.runIf(isSoak && has(program))(`on ${program}`, () => {
      const server = { program }
      beforeAll(async () => void Object.assign(server, await startS3(program)))
      afterAll(() => server.stop?.())
      beforeEach(async () => {
        useEndpoint(server.url)
        await useKey()
      })
      define(server)
    })
  }
}

/** Makes `answer(request, response)` this test's store. */
export async function useStandIn(answer) {
  const server = createServer(answer).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  useEndpoint(`http://127.0.0.1:${server.address().port}`)
}

/**
 * Stands before a server, and notes each of `requests`: `{ method, url, headers, body, received }`. `fault(request)` may give
 * a status to answer with, `'drop'` to cut it off before the server sees it, or `'lose'` to cut off the server's reply.
 */
export async function useProxyTo({ url: target }) {
  const proxy = { requests: [], fault: undefined }
  await useStandIn(async (incoming, response) => {
    const { method, url, headers } = incoming
    const body = await buffer(incoming).catch(() => undefined)
    if (!body) return
    const noted = { method, url, headers, body, received: 0 }
    proxy.requests.push(noted)
    const fault = proxy.fault?.(noted)
    if (fault === 'drop') return response.destroy()
    if (typeof fault === 'number') return response.writeHead(fault).end()
    request(target + url, { method, headers }, (reply) => {
      reply.on('data', (chunk) => (noted.received += chunk.length))
      if (fault === 'lose') response.destroy()
      else reply.pipe(response.writeHead(reply.statusCode, reply.headers))
    })
      .on('error', () => response.destroy())
      .end(body)
  })
  return proxy
}
