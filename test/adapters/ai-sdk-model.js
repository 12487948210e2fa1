import { convertToModelMessages, stepCountIs, streamText, tool } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { z } from 'zod'

const usage = { inputTokens: { total: 10 }, outputTokens: { total: 5 } }
const finish = (unified) => ({ type: 'finish', finishReason: { unified }, usage })

/** Looks up the stock, then answers in two pieces. `pause` is awaited before each. */
async function* script(prompt, pause) {
  if (prompt.at(-1).role !== 'tool') {
    yield { type: 'tool-call', toolCallId: `call-${prompt.length}`, toolName: 'stock', input: '{"item":"fruit"}' }
    return yield finish('tool-calls')
  }
  await pause('tool')
  yield* [
    { type: 'text-start', id: 't' },
    { type: 'text-delta', id: 't', delta: 'We have ' },
  ]
  await pause('text')
  yield* [{ type: 'text-delta', id: 't', delta: 'pears.' }, { type: 'text-end', id: 't' }, finish('stop')]
}

export const generate =
  (pause = () => {}) =>
  async ({ messages, abortSignal }) =>
    streamText({
      model: new MockLanguageModelV3({
        doStream: async ({ prompt }) => ({ stream: ReadableStream.from(script(prompt, pause)) }),
      }),
      tools: { stock: tool({ inputSchema: z.object({ item: z.string() }), execute: async () => ({ count: 3 }) }) },
      messages: await convertToModelMessages(messages),
      stopWhen: stepCountIs(3),
      abortSignal,
      onError() {},
    }).toUIMessageStream({ messageMetadata: ({ part }) => part.totalUsage && { usage: part.totalUsage } })
