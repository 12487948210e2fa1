import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../scratch.js'
import { characters, drawFrom, pick, pickCommon, random } from './chance.js'
import { transcriptsIn } from './transcripts.js'

const SESSIONS = 100

// Percentiles fitted to published Claude Code transcripts, as is the share of repeated phrases, which sets compressibility.
const MESSAGES_PER_SESSION = { 0: 1, 25: 8, 50: 15, 75: 28, 90: 56, 100: 350 }
const TEXT_LENGTH = { 0: 10, 25: 200, 50: 620, 75: 1200, 90: 5000, 99: 33_000, 100: 300_000 }
const REPEATED_PHRASES = 0.5

const WORDS = Array.from({ length: 5000 }, () => characters('eeettaaooinnsshrrdlcumwfgypbvk', 2 + random() * 7))
const PUNCTUATION = ['. ', ', ', '\n', '\n    ', '()\n', ': "', '" ', ' → ']

const hex = (length) => characters('0123456789abcdef', length)
const newUuid = () => [8, 4, 4, 4, 12].map(hex).join('-')
const newId = (prefix) => `${prefix}_${hex(24)}`
const newPhrase = () => Array.from({ length: 3 + random() * 8 }, () => pickCommon(WORDS)).join(' ') + pick(PUNCTUATION)

/** Agents read the same files and say the same things again, so a session's text repeats its earlier phrases. */
function newText(phrases) {
  const length = drawFrom(TEXT_LENGTH)
  let text = ''
  while (text.length < length) {
    const repeats = phrases.length > 0 && random() < REPEATED_PHRASES
    if (!repeats) phrases.push(newPhrase())
    text += repeats ? pick(phrases) : phrases.at(-1)
  }
  return text
}

const user = (content) => ({ type: 'user', message: { role: 'user', content } })

function assistant(block) {
  const tokens = (most) => Math.floor(random() * most)
  const usage = {
    input_tokens: tokens(10),
    cache_creation_input_tokens: tokens(5000),
    cache_read_input_tokens: tokens(90_000),
    output_tokens: tokens(800),
    service_tier: 'standard',
  }
  const message = { id: newId('msg'), type: 'message', role: 'assistant', model: 'model-a', content: [block], usage }
  return { type: 'assistant', message, requestId: newId('req') }
}

function* endlessConversation() {
  const phrases = []
  for (;;) {
    yield user(newText(phrases))
    while (random() < 0.75) {
      const id = newId('toolu')
      yield assistant({ type: 'tool_use', id, name: pick(['Read', 'Edit', 'Bash']), input: { text: newText(phrases) } })
      yield user([{ type: 'tool_result', tool_use_id: id, content: newText(phrases) }])
    }
    yield assistant({ type: 'text', text: newText(phrases) })
  }
}

function transcript(sessionId, day) {
  const turns = endlessConversation()
  const envelope = {
    isSidechain: false,
    userType: 'external',
    cwd: '/srv/shop',
    sessionId,
    version: '2.1.0',
    gitBranch: 'main',
  }
  let parentUuid = null
  return Array.from({ length: drawFrom(MESSAGES_PER_SESSION) }, (_, minute) => {
    const timestamp = new Date(Date.UTC(2026, 0, day, 9, minute, 0, random() * 60_000)).toISOString()
    const record = { parentUuid, ...envelope, ...turns.next().value, uuid: newUuid(), timestamp }
    parentUuid = record.uuid
    return `${JSON.stringify(record)}\n`
  }).join('')
}

/** A made-up Claude Code folder whose messages have the sizes and the compressibility of real ones. */
export function generatedTranscripts() {
  const root = scratch()
  const project = join('projects', '-srv-shop')
  mkdirSync(join(root, project), { recursive: true })
  const paths = Array.from({ length: SESSIONS }, (_, day) => {
    const sessionId = newUuid()
    const path = join(project, `${sessionId}.jsonl`)
    writeFileSync(join(root, path), transcript(sessionId, day))
    return path
  })
  return transcriptsIn(root, paths, 'generated')
}
