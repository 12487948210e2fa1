import { join } from 'node:path'

export const SESSION = '11111111-0000-4000-8000-000000000001'

export const uuid = (n) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`

export const transcriptPath = (root, sessionId = SESSION) => join(root, 'projects', '-srv-shop', `${sessionId}.jsonl`)

/** The nth record of a made-up conversation: the user has the odd ones. */
export function turn(n, text = `turn ${n}`, more = {}) {
  const usage = { input_tokens: 10, output_tokens: 5 }
  return {
    parentUuid: n > 1 ? uuid(n - 1) : null,
    cwd: '/srv/shop',
    sessionId: SESSION,
    type: n % 2 ? 'user' : 'assistant',
    message:
      n % 2
        ? { role: 'user', content: text }
        : { id: `msg_${n}`, role: 'assistant', model: 'model-a', content: [{ type: 'text', text }], usage },
    uuid: uuid(n),
    timestamp: new Date(Date.UTC(2026, 0, 1, 0, 0, n)).toISOString(),
    ...more,
  }
}

export const turns = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => turn(first + index))
