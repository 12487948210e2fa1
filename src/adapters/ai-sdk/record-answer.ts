import { generateId, type UIMessage, type UIMessageChunk } from 'ai'
import type { Run } from '../../index.js'
import { invalidInput } from '../invalid-input.js'
import { continuing } from './continuation.js'
import { foldChunks, settled } from './fold-chunks.js'
import { FORMAT } from './save-messages.js'

/** Chunks share commits, but a fast model must not fill the journal's queue. */
const MOST_UNSTORED = 256

/** Stores each chunk, and then the answer. It reads to the end whether or not a client still listens. */
export async function recordAnswer(run: Run, source: ReadableStream<UIMessageChunk>, last?: UIMessage): Promise<void> {
  const chunks: UIMessageChunk[] = []
  let failure: unknown
  try {
    await storeChunks(run, source, chunks, last?.role === 'assistant' ? last : undefined)
    const ending = chunks.findLast(({ type }) => type === 'finish' || type === 'error' || type === 'abort')
    if (ending?.type === 'error') failure = ending.errorText
    if (ending?.type === 'abort') failure = 'The answer was aborted.'
  } catch (error) {
    failure = error ?? 'The stream failed.'
  }

  try {
    const answer = await foldChunks(chunks)
    if (failure === undefined) return await run.finish(answer ?? [], { format: FORMAT })
    if (answer) await run.append(settled(answer), { format: FORMAT })
  } catch (error) {
    failure ??= error
  }
  await run.fail(failure)
}

async function storeChunks(
  run: Run,
  source: ReadableStream<UIMessageChunk>,
  chunks: UIMessageChunk[],
  continued: UIMessage | undefined,
): Promise<void> {
  const unstored: Promise<void>[] = []
  const stop = new AbortController()
  // A continuation under another id would leave the earlier parts in the chat twice.
  let messageId = continued?.id
  async function store(given: UIMessageChunk): Promise<void> {
    if (typeof given?.type !== 'string')
      throw invalidInput('The stream must be of UIMessageChunks. Use toUIMessageStream().')
    // Without an id from the server, the client would make up its own for the same answer.
    if (chunks.length === 0 && given.type !== 'start') await store({ type: 'start' })
    if (chunks.length === 0 && continued) await write(continuing(continued))
    if (given.type === 'start') messageId ||= given.messageId || generateId()
    await write(given.type === 'start' ? { ...given, messageId } : given)
  }
  async function write(chunk: UIMessageChunk): Promise<void> {
    chunks.push(chunk)
    const text = chunk.type === 'text-delta' ? chunk.delta : undefined
    unstored.push(run.write(chunk, { text }).catch((error) => stop.abort(error)))
    if (unstored.length >= MOST_UNSTORED) await unstored.shift()
  }
  const piping = source.pipeTo(new WritableStream({ write: store }), {
    signal: AbortSignal.any([run.signal, stop.signal]),
  })
  await piping.finally(() => Promise.all(unstored))
  stop.signal.throwIfAborted()
}
