import { request as httpRequest } from 'node:http'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import Ajv from 'ajv/dist/2020.js'
import addFormats from 'ajv-formats'
import { expect, onTestFinished } from 'vitest'
import { serve } from '../../src/server/index.js'
import { startCli } from '../support/cli.js'
import { open } from '../support/engines.js'

/** Over a real socket, with any header: fetch would not send a foreign Host. */
export function send(url, { method = 'GET', headers = {}, body } = {}) {
  return new Promise((resolve, reject) => {
    const request = httpRequest(url, { method, headers, agent: false }, resolve).on('error', reject)
    onTestFinished(() => void request.destroy())
    request.end(body)
  })
}

export async function ask(url, options) {
  const response = await send(url, options)
  const content = await text(response)
  const isJson = response.headers['content-type']?.startsWith('application/json')
  return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(content) : content }
}

export async function* sentEvents(response) {
  let event = {}
  for await (const line of createInterface(response)) {
    const [, field, value] = /^(id|event|data): (.*)$/s.exec(line) ?? []
    if (field) event[field] = field === 'data' ? JSON.parse(value) : value
    if (line !== '') continue
    if (event.data) yield event
    event = {}
  }
}

/** A server with a client that holds each request and answer to the server's own OpenAPI document. */
export async function served(target, { limits, projections, ...options } = {}) {
  const journal = await open(target, { limits, projections })
  const server = await serve(journal, { port: 0, ...options })
  onTestFinished(() => server.close())
  const bearer = options.token ? { authorization: `Bearer ${options.token}` } : {}
  const { body: document } = await ask(`${server.url}/openapi.json`, { headers: bearer })
  const ajv = addFormats(new Ajv({ strict: false }))
  const check = (schema, value) => {
    ajv.validate({ ...schema, components: document.components }, value)
    expect(ajv.errors).toBe(null)
  }
  const called = new Set()

  function described(method, path) {
    const { pathname, searchParams } = new URL(path, server.url)
    const template = Object.keys(document.paths).find((key) =>
      new RegExp(`^${key.replace('{id}', '[^/]+')}$`).test(pathname),
    )
    const operation = document.paths[template][method.toLowerCase()]
    called.add(operation.operationId)
    return { operation, names: [...searchParams.keys()] }
  }

  async function api(method, path, body, headers = {}) {
    const { operation, names } = described(method, path)
    const all = { 'content-type': 'application/json', ...bearer, ...headers }
    const answer = await ask(server.url + path, { method, headers: all, body: JSON.stringify(body) })
    const { content } = operation.responses[answer.status] ?? operation.responses.default
    check(content[answer.headers['content-type'].split(';')[0]].schema, answer.body)
    if (answer.status !== 200) return answer
    expect((operation.parameters ?? []).map(({ name }) => name)).toEqual(
      expect.arrayContaining([...names, ...Object.keys(headers)]),
    )
    if (body) check(operation.requestBody.content['application/json'].schema, body)
    return answer
  }

  api.ok = async (...call) => {
    const { status, body } = await api(...call)
    expect(status, JSON.stringify(body)).toBe(200)
    return body
  }
  api.refusal = async (...call) => {
    const { status, body } = await api(...call)
    return `${status} ${body.error?.code}`
  }
  api.follow = async function* (path, headers) {
    const { schema } = described('GET', path).operation.responses[200].content['text/event-stream']
    for await (const event of sentEvents(await send(server.url + path, { headers: { ...bearer, ...headers } }))) {
      if (!event.event) check(schema, event.data)
      yield event
    }
  }
  const uncalled = () =>
    Object.values(document.paths)
      .flatMap(Object.values)
      .map(({ operationId }) => operationId)
      .filter((id) => !called.has(id))
  return { journal, server, api, uncalled }
}

/** The command, in a process of its own. */
export async function startServer(target, port = 0, options = {}) {
  const child = startCli(['serve', '--journal', target, '--port', String(port)], options)
  for await (const url of createInterface(child.stdout)) return { child, url }
  throw new Error(`The server did not start: ${await text(child.stderr)}`)
}
