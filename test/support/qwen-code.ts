import { join } from 'node:path'
import { uuid } from './claude-code.js'

export const CHAT = '22222222-0000-4000-8000-000000000002'

export const inProject = (root, ...path) => join(root, 'projects', '-srv-shop', ...path)
export const chatPath = (root, id = CHAT) => inProject(root, 'chats', `${id}.jsonl`)
export const archivePath = (root, id = CHAT) => inProject(root, 'chats', 'archive', `${id}.jsonl`)

const envelope = (n) => ({
  uuid: uuid(n),
  parentUuid: n > 1 ? uuid(n - 1) : null,
  sessionId: CHAT,
  timestamp: new Date(Date.UTC(2026, 0, 1, 0, 0, n)).toISOString(),
  cwd: '/srv/shop',
})

const partsOf = (content) => (typeof content === 'string' ? [{ text: content }] : content)

export const asks = (n, content, more = {}) => ({
  ...envelope(n),
  type: 'user',
  message: { role: 'user', parts: partsOf(content) },
  ...more,
})

export const tokens = (output) => ({
  promptTokenCount: 10,
  cachedContentTokenCount: 4,
  candidatesTokenCount: output,
  totalTokenCount: 10 + output,
})

export const answers = (n, content, more = {}) => ({
  ...envelope(n),
  type: 'assistant',
  model: 'model-q',
  message: { role: 'model', parts: partsOf(content) },
  usageMetadata: tokens(5),
  ...more,
})

export const system = (n, subtype, systemPayload = {}, more = {}) => ({
  ...envelope(n),
  type: 'system',
  subtype,
  systemPayload,
  ...more,
})
