import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { generateX25519Identity } from 'age-encryption'
import { afterAll, beforeAll, beforeEach, describe, onTestFinished } from 'vitest'
import { findProgram } from '../../scripts/postgres-cluster.js'
import { LOGIN, startS3 } from '../../scripts/s3-server.js'
import { isSoak } from './soak.js'

export { startS3 }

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
