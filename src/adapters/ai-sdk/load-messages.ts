import type { UIMessage, UIMessageChunk } from 'ai'
import type { Journal, Message, RunInfo } from '../../index.js'
import { foldChunks, settled } from './fold-chunks.js'
import { isUIMessage } from './save-messages.js'

/** The events after which an interrupted answer is no longer the end of the chat. */
const CHANGES = ['messages.appended', 'session.rewound', 'session.cleared']

/** The latest run, if it is at work, or was interrupted and the chat has not gone on since. */
export async function unfinishedRun(journal: Journal, sessionId: string): Promise<RunInfo | undefined> {
  const [run] = (await journal.runs({ sessionId, limit: 1 })).items
  if (run?.status !== 'interrupted') return run?.status === 'running' ? run : undefined
  const [interruption] = (await journal.events({ sessionId, type: 'run.interrupted', order: 'desc', limit: 1 })).items
  const after = interruption?.position
  const changes = await Promise.all(CHANGES.map((type) => journal.events({ sessionId, type, after, limit: 1 })))
  return changes.every(({ items }) => items.length === 0) ? run : undefined
}

/** The journal keeps only the text of an interrupted answer as a message. Its chunks have its tool calls too. */
export async function toUIMessages(
  journal: Journal,
  stored: readonly Message[],
  run: RunInfo | undefined,
): Promise<UIMessage[]> {
  if (run?.status !== 'interrupted') return stored.map(toUIMessage)
  const messages = stored.filter(({ id, partial }) => !(partial && id.startsWith(`${run.id}:`))).map(toUIMessage)
  const chunks: UIMessageChunk[] = []
  for await (const { chunk } of journal.run(run.id).stream()) chunks.push(chunk as UIMessageChunk)
  // Chunks that cannot be folded must not make the chat unreadable.
  const answer = await foldChunks(chunks).catch(() => undefined)
  return answer ? [...messages.filter(({ id }) => id !== answer.id), settled(answer)] : stored.map(toUIMessage)
}

/** A message that did not come through this adapter gives its text. */
function toUIMessage({ id, role, text, raw }: Message): UIMessage {
  return isUIMessage(raw) ? raw : { id, role: role === 'tool' ? 'assistant' : role, parts: [{ type: 'text', text }] }
}
