import { once } from 'node:events'
import { createServer } from 'node:http'
import { text as readText } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'

const event = (type, fields = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`

/** Each API's history, and its events for a reply: those that carry the content, and those that end it. */
const APIS = {
  '/v1/messages': {
    history: (body) => body.messages,
    events({ text, call, thinking }, n, model) {
      const usage = { input_tokens: 10, output_tokens: 5 }
      const [content_block, delta] = call
        ? [
            { type: 'tool_use', id: `toolu_${n}`, name: call.name, input: {} },
            { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
          ]
        : [
            { type: 'text', text: '' },
            { type: 'text_delta', text },
          ]
      const message = { id: `msg_${n}`, type: 'message', role: 'assistant', model, content: [], usage }
      const thought = [
        { type: 'thinking', thinking: '', signature: '' },
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature: 'c2lnbmVk' },
      ]
      const blocks = [...(thinking ? [thought] : []), [content_block, delta]].map(
        ([content_block, ...deltas], index) =>
          event('content_block_start', { index, content_block }) +
          deltas.map((delta) => event('content_block_delta', { index, delta })).join('') +
          event('content_block_stop', { index }),
      )
      return [
        event('message_start', { message }) + blocks.join(''),
        event('message_delta', { delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage }) +
          event('message_stop'),
      ]
    },
  },
  '/v1/responses': {
    history: (body) => body.input,
    events({ text, call }, n) {
      const item = call
        ? { type: 'function_call', call_id: `call_${n}`, name: call.name, arguments: JSON.stringify(call.input) }
        : { type: 'message', id: `msg_${n}`, role: 'assistant', content: [{ type: 'output_text', text }] }
      const response = { id: `resp_${n}`, usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 } }
      return [
        event('response.created', { response: { id: response.id } }) + event('response.output_item.done', { item }),
        event('response.completed', { response }),
      ]
    },
  },
  '/v1/chat/completions': {
    history: (body) => body.messages,
    events({ text, call }, n, model) {
      const chunk = (choice, usage) =>
        `data: ${JSON.stringify({ id: `chat_${n}`, object: 'chat.completion.chunk', model, choices: [{ index: 0, ...choice }], usage })}\n\n`
      const called = call && { name: call.name, arguments: JSON.stringify(call.input) }
      const delta = call
        ? { tool_calls: [{ index: 0, id: `call_${n}`, type: 'function', function: called }] }
        : { content: text }
      const usage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 }
      return [
        chunk({ delta: { role: 'assistant', ...delta } }),
        `${chunk({ delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }, usage)}data: [DONE]\n\n`,
      ]
    },
  },
  ':streamGenerateContent': {
    history: (body) => body.contents,
    events({ text, call }) {
      const chunk = (candidate, usageMetadata) =>
        `data: ${JSON.stringify({ candidates: [candidate], usageMetadata })}\n\n`
      const parts = [call ? { functionCall: { name: call.name, args: call.input } } : { text }]
      const usage = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 }
      return [chunk({ content: { role: 'model', parts } }), chunk({ finishReason: 'STOP' }, usage)]
    },
  },
}

/** Ids differ across models, since a session may go on with another. */
let count = 0

/**
 * A model on a free loopback port. Only a request that offers tools is a turn: it is kept in `requests`, as
 * `{ body, history }`, and takes the next of `replies`. `history` is its messages as JSON, to look for text in.
 */
export async function startModel() {
  const model = { url: '', requests: [], replies: [] }
  const server = createServer(async (request, response) => {
    // Gemini's path names the model, and then the method.
    const api = APIS[new URL(request.url, model.url).pathname.replace(/^.*(?=:)/, '')]
    const content = await readText(request).catch(() => '')
    // Gemini CLI asks for a summary without a stream.
    if (request.url.endsWith(':generateContent')) {
      const candidates = [{ content: { role: 'model', parts: [{ text: 'Done' }] }, finishReason: 'STOP' }]
      return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ candidates }))
    }
    if (!api || !content) return void response.writeHead(404).end()
    const body = JSON.parse(content)
    let reply = 'Done'
    if (body.tools?.length && body.tools[0].functionDeclarations?.length !== 0) {
      const seen = { body, history: JSON.stringify(api.history(body)) }
      model.requests.push(seen)
      reply = model.replies.shift() ?? reply
      if (typeof reply === 'function') reply = await reply(seen)
    }
    if (reply.status) {
      const error = { type: 'invalid_request_error', message: reply.message ?? 'The model refuses' }
      response.writeHead(reply.status, { 'content-type': 'application/json' })
      return void response.end(JSON.stringify({ type: 'error', error }))
    }
    const [start, end] = api.events(typeof reply === 'string' ? { text: reply } : reply, ++count, body.model)
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(start)
    if (!reply.withholdEnd) response.end(end)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  model.url = `http://127.0.0.1:${server.address().port}`
  return model
}
