import { equal, ok } from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { appendFileSync, createReadStream, mkdirSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { withBucket } from '../bucket.js'
import { runCommand } from '../run-command.js'
import { inScratch } from '../scratch.js'

/** Random bytes, which no compression takes below this. In Base64 they are a third more. */
const BYTES = 1e9
const MESSAGE_BYTES = 30_000
const SESSION = 'b16b16b1-0000-4000-8000-000000000002'
const FILE = join('projects', '-srv-shop', `${SESSION}.jsonl`)

function writeTranscript(path) {
  mkdirSync(dirname(path), { recursive: true })
  const hash = createHash('sha256')
  for (let n = 0; n * MESSAGE_BYTES < BYTES; n++) {
    const source = { type: 'base64', media_type: 'image/png', data: randomBytes(MESSAGE_BYTES).toString('base64') }
    const content = [
      { type: 'text', text: `Picture ${n}` },
      { type: 'image', source },
    ]
    const ids = { uuid: `m${n}`, parentUuid: n > 0 ? `m${n - 1}` : null, sessionId: SESSION }
    const line = `${JSON.stringify({ type: 'user', ...ids, message: { role: 'user', content } })}\n`
    appendFileSync(path, line)
    hash.update(line)
  }
  return hash.digest('hex')
}

async function pushAndPull(folder, { place, traffic }) {
  const [desk, laptop, root] = ['desk', 'laptop', 'agent'].map((name) => join(folder, name))
  const run = (home, ...args) => runCommand([...args, '--journal', join(home, 'journal.db')])
  const digest = writeTranscript(join(root, FILE))
  await run(desk, 'sync', root)
  await run(desk, 'remote', 'add', place)
  const push = await traffic(() => run(desk, 'remote', 'sync'))
  ok(push.sent >= BYTES)
  for (const lost of [desk, root]) rmSync(lost, { recursive: true })

  await run(laptop, 'remote', 'add', place)
  const pull = await traffic(() => run(laptop, 'remote', 'sync'))
  await run(laptop, 'restore', SESSION, '--to', root)
  const restored = createHash('sha256')
  await pipeline(createReadStream(join(root, FILE)), restored)
  equal(restored.digest('hex'), digest)
  return { push, pull }
}

export async function* measure() {
  const syncs = await inScratch((folder) => withBucket((bucket) => pushAndPull(folder, bucket)))
  for (const [name, { result, requests, sent, received }] of Object.entries(syncs)) {
    yield {
      name: `peak memory of a first ${name} of 1 GB`,
      value: result.peakBytes / 1e6,
      unit: ' MB',
      atMost: 300,
      detail: `${((sent + received) / 1e6).toFixed(0)} MB in ${requests} requests, ${(result.ms / 1000).toFixed(0)} s`,
    }
  }
}
