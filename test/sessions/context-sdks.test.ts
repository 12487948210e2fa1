import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import Anthropic from '@anthropic-ai/sdk'
import { GoogleGenAI } from '@google/genai'
import { createGateway, generateText } from 'ai'
import OpenAI from 'openai'
import { describe, expect, onTestFinished, test } from 'vitest'
import { createApp } from '../../src/server/index.js'
import { APIS, expectAccepted } from '../support/api-rules.js'
import { DIALECTS } from '../support/dialects.js'
import { engines, open } from '../support/engines.js'

const apiKey = 'made-up'
const model = 'mock'

/** For each SDK: what the mock answers, where a request has the context, and a call that gives the records to store. */
const SDKS = {
  anthropic: {
    field: 'messages',
    answer: { id: 'msg_2', type: 'message', role: 'assistant', content: [{ type: 'text', text: 'Done' }] },
    send: (baseURL, messages) => new Anthropic({ baseURL, apiKey }).messages.create({ model, max_tokens: 9, messages }),
  },
  openai: {
    field: 'messages',
    answer: { choices: [{ message: { role: 'assistant', content: 'Done' } }] },
    send: async (baseURL, messages) =>
      (await new OpenAI({ baseURL, apiKey }).chat.completions.create({ model, messages })).choices[0].message,
  },
  'openai-responses': {
    field: 'input',
    answer: {
      object: 'response',
      output: [
        { id: 'rs_2', type: 'reasoning', summary: [], encrypted_content: 'b3BhcXVl' },
        { id: 'msg_2', type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done' }] },
      ],
    },
    send: async (baseURL, input) => (await new OpenAI({ baseURL, apiKey }).responses.create({ model, input })).output,
  },
  gemini: {
    field: 'contents',
    answer: { candidates: [{ content: { role: 'model', parts: [{ text: 'Done', thoughtSignature: 'c2ln' }] } }] },
    async send(baseUrl, contents) {
      const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl } })
      return (await models.generateContent({ model, contents })).candidates[0].content
    },
  },
  'ai-sdk': {
    field: 'prompt',
    answer: {
      content: [{ type: 'text', text: 'Done' }],
      finishReason: { unified: 'stop' },
      usage: { inputTokens: {}, outputTokens: {} },
    },
    async send(baseURL, messages) {
      const gateway = createGateway({ baseURL, apiKey })
      return (await generateText({ model: gateway(model), messages, allowSystemInMessages: true })).response.messages
    },
    /** Its providers get lists for strings, and files for images. */
    onTheWire: (messages) =>
      messages.map(({ content, ...message }) => {
        if (message.role === 'system') return { ...message, content }
        const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : content
        const asFile = ({ image, ...part }) => (image ? { ...part, type: 'file', data: image } : part)
        return { ...message, content: parts.map(asFile) }
      }),
  },
}

async function mockApi(answer) {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push(await json(request))
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' }).end(JSON.stringify(answer))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server[Symbol.asyncDispose]())
  return { url: `http://127.0.0.1:${server.address().port}`, requests }
}

describe.each(engines)('$name', ({ target }) => {
  test.each(APIS)('the SDK for %s sends a context from any API unchanged, and its answer is read', async (as) => {
    const { field, answer, send, onTheWire = (messages) => messages } = SDKS[as]
    const { url, requests } = await mockApi(answer)
    const journal = await open(target())
    const app = createApp(journal)
    const old = [
      { role: 'user', content: 'Forgotten '.repeat(4000) },
      { role: 'assistant', content: 'Yes' },
    ]
    for (const from of APIS) {
      const session = journal.session(from)
      await session.append([...old, ...DIALECTS[from], { role: 'user', content: 'And now?' }])
      const messages = await session.context({ as, maxTokens: 4000 })
      expect(expectAccepted(as, messages)).toBe(1)
      expect(JSON.stringify(messages)).not.toContain('Forgotten')
      const overHttp = await app.request(`/v1/sessions/${from}/context?as=${as}&maxTokens=4000`)
      expect(await overHttp.json()).toEqual(messages)

      const expected = onTheWire(structuredClone(messages))
      await session.append(await send(url, messages))
      expect(requests.at(-1)[field]).toEqual(expected)
      const resumed = await session.resume({ as, maxTokens: 4000 })
      expect([resumed.status, resumed.messages.slice(0, messages.length)]).toEqual(['clean', messages])
      expect((await session.context()).at(-1).text).toBe('Done')
    }
    expect((await app.request(`/v1/sessions/${as}/resume?maxTokens=1`)).status).toBe(413)
  })
})
