import { expect, test } from 'vitest'
import { formatSlice } from '../../src/outbox/format-slice.js'
import { resolveSettings } from '../../src/outbox/settings.js'

const CUT_AT = '2026-01-01T00:00:00.000Z'
const says = (role, text) => ({ role, parts: [{ type: 'text', text }] })
const format = (messages, settings?) =>
  formatSlice({ id: 's-r1-2', eventId: 'e', cutAt: CUT_AT, sessionId: 's', messages }, resolveSettings(settings))

const conversation = [
  says('system', 'Be brief'),
  says(
    'user',
    '<hindsight_memories>old</hindsight_memories>Hi<relevant_memories>older</relevant_memories> <relevant_memories>',
  ),
  {
    role: 'assistant',
    parts: [
      { type: 'reasoning', text: 'hmm' },
      { type: 'tool_call', callId: 'c', name: 'ls', input: {} },
    ],
  },
  { role: 'tool', parts: [{ type: 'tool_result', callId: 'c', output: 'x'.repeat(2500), isError: false }] },
]

test('sends the chosen roles and tool calls, with results cut, and neither reasoning nor recalled memories', () => {
  expect(format(conversation)[0].content).toBe(
    `user: Hi <relevant_memories>\n\nassistant: [call ls] {}\n\ntool: [result] ${'x'.repeat(2000)}…`,
  )
  expect(format(conversation, { roles: ['system', 'assistant'], toolCalls: false })[0].content).toBe('system: Be brief')
  expect(format(conversation.slice(0, 1))).toEqual([])
})

test("fills templates, drops empty tags, and takes the topic from the last chat's envelope", () => {
  const messages = ['<channel chat_id="1">', '<channel source="t" chat_id="-2" message_thread_id="7">', 'plain'].map(
    (text) => says('user', text),
  )
  const settings = {
    bank: 'b',
    tags: ['s:{session_id}', 'user:{user_id}'],
    metadata: { at: '{bank_id} {timestamp}' },
    topics: { 7: 'ops' },
  }
  expect(format(messages, settings)).toMatchObject([
    {
      documentId: 's-r1-2',
      tags: ['s:s', 'chat:-2', 'thread:7', 'topic:ops'],
      metadata: {
        at: `b ${CUT_AT}`,
        retained_at: CUT_AT,
        message_count: '3',
        session_id: 's',
        chat_id: '-2',
        thread_id: '7',
        topic_alias: 'ops',
      },
    },
  ])
})

test('splits a long slice into numbered parts that lose nothing and halve no character', () => {
  const text = `a${'😀'.repeat(40_000)}`
  const parts = format([says('user', text)])
  expect(parts.map(({ documentId }) => documentId)).toEqual([1, 2, 3].map((n) => `s-r1-2-p${n}of3`))
  expect(parts.map(({ content }) => content).join('')).toBe(`user: ${text}`)
  expect(parts.every(({ content }) => content.isWellFormed() && content.length <= 33_000)).toBe(true)
  expect(new Set(parts.map(({ deliveryId }) => deliveryId)).size).toBe(3)
})
