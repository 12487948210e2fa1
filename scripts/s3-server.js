import { spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { AwsClient } from 'aws4fetch'
import { findProgram, freePort } from './postgres-cluster.js'

export const LOGIN = { accessKeyId: 'made-up-id', secretAccessKey: 'made/up+secret' }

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
  if (!findProgram(program)) throw new Error(`This needs ${program} on the PATH.`)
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
    // A new weed takes one write at once, and holds the next for about 15 s.
    for (const name of ['ready', 'still-ready'])
      if (!(await send(`bucket/${name}`, { method: 'PUT', body: 'yes' })).ok)
        throw new Error(`${program} takes no writes.`)
  }
  for (const deadline = performance.now() + 100_000; ; await sleep(200)) {
    try {
      await takesWrites()
      return server
    } catch (error) {
      if (performance.now() < deadline) continue
      await server.stop()
      throw error
    }
  }
}
