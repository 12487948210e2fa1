import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { generateX25519Identity } from 'age-encryption'
import { LOGIN, startS3 } from '../scripts/s3-server.js'

/**
 * Lends `work` a place on a real S3 server, and sets the variables and a key for it. `traffic(call)` counts the requests
 * that a call makes, and the bytes of their bodies and replies.
 */
export async function withBucket(work) {
  const server = await startS3('rclone')
  let counts = { requests: 0, sent: 0, received: 0 }
  const counter = createServer((incoming, response) => {
    const { method, url, headers } = incoming
    counts.requests++
    incoming.on('data', (chunk) => (counts.sent += chunk.length))
    const outgoing = request(server.url + url, { method, headers }, (reply) => {
      reply.on('data', (chunk) => (counts.received += chunk.length))
      reply.pipe(response.writeHead(reply.statusCode, reply.headers))
    })
    incoming.pipe(outgoing.on('error', () => response.destroy()))
  }).listen(0, '127.0.0.1')
  await once(counter, 'listening')
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${counter.address().port}`,
    AWS_ACCESS_KEY_ID: LOGIN.accessKeyId,
    AWS_SECRET_ACCESS_KEY: LOGIN.secretAccessKey,
    SESSION_JOURNAL_KEY: await generateX25519Identity(),
  })
  async function traffic(call) {
    counts = { requests: 0, sent: 0, received: 0 }
    const result = await call()
    return { ...counts, result }
  }
  try {
    return await work({ place: server.place(), traffic })
  } finally {
    counter.close()
    counter.closeAllConnections()
    await server.stop()
  }
}
