import { expect, test } from 'vitest'
import { linkSubagents } from '../../src/viewer/transcript/subagent-links.js'

const at = (seconds) => new Date(Date.UTC(2026, 0, 1, 0, 0, seconds)).toISOString()
const call = (name, input, output = '', seconds = 0, callId = 'c') => [
  { part: { type: 'tool_call', callId, name, input }, result: { type: 'tool_result', output } },
  at(seconds),
]
const child = (id, title?, seconds = 1) => ({ id, title, createdAt: at(seconds) })

function linked(calls, children) {
  const links = linkSubagents(calls, children)
  return calls.map(([piece]) => (links.get(piece) ?? []).map(({ id, title }) => `${id} ${title}`))
}

test.each([
  [
    'the id in its result, though the prompts are equal',
    ['b222222', 'a111111'].map((id) => call('Agent', { description: 'Look', prompt: 'Same' }, `agentId: ${id}`)),
    [child('p:agent-a111111', 'Same'), child('p:agent-b222222', 'Same')],
    [['p:agent-b222222 Look'], ['p:agent-a111111 Look']],
  ],
  [
    'the call that started it, and not one that lists it or waits for it',
    [
      call('Bash', { command: 'ls' }, 'ses_123456'),
      call('wait_agent', {}, 'ses_123456'),
      call('task', { description: 'Count' }, 'task_id: ses_123456'),
    ],
    [child('ses_123456')],
    [[], [], ['ses_123456 Count']],
  ],
  [
    'its prompt, where no result names it',
    [
      call('invoke_agent', { prompt: 'Weigh them' }),
      call('spawn_agent', { systemPrompt: 'Be brief', task: 'Sort\nthem' }),
    ],
    [child('p__x', 'Sort them'), child('y', 'Weigh them')],
    [['y Weigh them'], ['p__x Sort them']],
  ],
  [
    'the start of a long prompt, among several tasks of one call',
    [call('delegate_task', { tasks: [{ goal: 'Read all of the cart and then some' }, { goal: 'Pay' }] })],
    [child('x', 'Read all of the cart…'), child('y', 'Pay')],
    [['x Read all of the cart…', 'y Pay']],
  ],
  [
    'the nearer of two calls with its prompt',
    [call('agent', { prompt: 'Again' }), call('agent', { prompt: 'Again' }, '', 100)],
    [child('x', 'Again', 101)],
    [[], ['x Again']],
  ],
  [
    'the only call just before it began',
    [call('sessions_spawn', { task: 'Old' }), call('sessions_spawn', { task: 'New' }, '', 100)],
    [child('x', undefined, 102)],
    [[], ['x New']],
  ],
  [
    'nothing, where two calls could have started it, or none',
    [call('sessions_spawn', { task: 'One' }), call('sessions_spawn', { task: 'Two' })],
    [child('x'), child('y', 'Warmup', 500)],
    [[], []],
  ],
])('a subagent is linked by %s', (_, calls, children, expected) => {
  expect(linked(calls, children)).toEqual(expected)
})
