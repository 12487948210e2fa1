import { generateId, type UIMessage, type UIMessageChunk } from 'ai'
import type { JournalScope, Run } from '../../index.js'
import { invalidInput } from '../checks.js'
import { chargeChunks } from './charges.js'
import { continuing, foldChunks } from './chunks.js'
import { FORMAT } from './messages.js'
import { type ChatMessage, cutOff, isOpenReply } from './parts.js'
import { partialAnswer } from './unfinished.js'

/** Chunks share commits, but a fast model must not fill the journal's queue. */
const MOST_UNSTORED = 256
/** An event costs ten times what a delta does, so deltas wait to share one: until they are this many, or for this long. */
const DELTAS_PER_EVENT = 8
const DELTA_WAIT_MS = 250
/** An answer is charged by its chunks, and not again by its message. */
const AS_ANSWER = { format: FORMAT, charge: false }

/**
 * Notes the message that a run is to extend, before the model starts. The SDK runs an approved call first of all, so the
 * message is stored as a crash would leave it: whoever reads the session afterwards does not run the call again.
 */
export async function beginContinuation(
  run: Run,
  { partial: _partial, ...continued }: ChatMessage,
  guard: { expectedSequence: number },
): Promise<UIMessage> {
  // In this order, since a write after the run's first chunk would pass for the chat going on without the run.
  if (continued.parts.some(isOpenReply)) await run.append(cutOff(continued), { ...AS_ANSWER, ...guard })
  await run.write(continuing(continued))
  return structuredClone(continued)
}

/** The message that an answer extends, if any, and the ids that a new one must not take. */
interface AnswerTarget {
  continued: UIMessage | undefined
  takenIds: ReadonlySet<string>
}

/** Stores each chunk, and then the answer. It reads to the end whether or not a client still listens. */
export async function recordAnswer(
  run: Run,
  source: ReadableStream<UIMessageChunk>,
  target: AnswerTarget,
): Promise<void> {
  const chunks: UIMessageChunk[] = []
  let failure: unknown
  try {
    await storeChunks(run, source, chunks, target)
    failure = failureIn(chunks)
  } catch (error) {
    failure = error ?? 'The stream failed.'
  }

  try {
    if (target.continued) chunks.unshift(continuing(target.continued))
    if (failure === undefined) return await run.finish((await foldChunks(chunks)) ?? [], AS_ANSWER)
    const answer = await partialAnswer(chunks)
    if (answer) await run.append(answer, AS_ANSWER)
  } catch (error) {
    failure ??= error
  }
  await run.fail(failure)
}

/** The SDK closes its stream in good order after a model's error. Only more of the answer shows that it has recovered. */
function failureIn(chunks: readonly UIMessageChunk[]): string | undefined {
  const last = chunks.findLast((chunk) => isDelta(chunk) || /^(error|abort|start-step)$/.test(chunk.type))
  if (last?.type === 'error') return last.errorText
  if (last?.type === 'abort') return 'The answer was aborted.'
  const reason: string | undefined = chunks.findLast((chunk) => chunk.type === 'finish')?.finishReason
  return reason === 'error' || reason === 'interrupted' ? `The model stopped with the reason "${reason}".` : undefined
}

async function storeChunks(
  run: Run,
  source: ReadableStream<UIMessageChunk>,
  chunks: UIMessageChunk[],
  { continued, takenIds }: AnswerTarget,
): Promise<void> {
  const unstored: Promise<void>[] = []
  const stop = new AbortController()
  const charge = chargeChunks(run)
  let written = 0
  let timer: NodeJS.Timeout | undefined
  // A continuation under another id would leave the earlier parts in the chat twice.
  let messageId = continued?.id
  async function store(given: UIMessageChunk): Promise<void> {
    if (typeof given?.type !== 'string')
      throw invalidInput('The stream must be of UIMessageChunks. Use toUIMessageStream().')
    // Without an id from the server, the client would make up its own for the same answer.
    if (chunks.length === 0 && given.type !== 'start') await store({ type: 'start' })
    await charge(given)
    if (given.type === 'start')
      messageId ||= given.messageId && !takenIds.has(given.messageId) ? given.messageId : generateId()
    await write(given.type === 'start' ? { ...given, messageId } : given)
  }
  async function write(chunk: UIMessageChunk): Promise<void> {
    // The first words go out at once, and so does all that is no delta, such as a tool's call.
    const mayWait = isDelta(chunk) && isDelta(chunks.at(-1))
    chunks.push(chunk)
    if (mayWait && chunks.length - written < DELTAS_PER_EVENT) timer ??= setTimeout(flush, DELTA_WAIT_MS)
    else flush()
    while (unstored.length >= MOST_UNSTORED) await unstored.shift()
  }
  function flush(): void {
    clearTimeout(timer)
    timer = undefined
    for (const chunk of chunks.slice(written)) {
      const text = chunk.type === 'text-delta' ? chunk.delta : undefined
      unstored.push(run.write(chunk, { text }).catch((error) => stop.abort(error)))
    }
    written = chunks.length
  }
  const piping = source.pipeTo(new WritableStream({ write: store }), {
    signal: AbortSignal.any([run.signal, stop.signal]),
  })
  await piping.finally(() => {
    flush()
    return Promise.all(unstored)
  })
  stop.signal.throwIfAborted()
}

function isDelta(chunk: UIMessageChunk | undefined): boolean {
  return chunk?.type.endsWith('-delta') ?? false
}

/** Stops the latest answer, or the one before a run, and waits until what it had is saved. */
export async function stopAnswer(journal: JournalScope, sessionId: string, beforeRun?: string): Promise<void> {
  const { items } = await journal.runs({ sessionId })
  const latest = items[items.findIndex(({ id }) => id === beforeRun) + 1]
  if (latest && !latest.endedAt) await journal.run(latest.id).stop()
}
