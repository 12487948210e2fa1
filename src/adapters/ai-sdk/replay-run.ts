import type { UIMessageChunk } from 'ai'
import type { RunHandle } from '../../index.js'
import { continuedBy, unfold } from './continuation.js'

/** A run's chunks from its first, since a client cannot use a later part alone. Cancelling it leaves the run alone. */
export function replayRun(run: RunHandle, { resumes }: { resumes: boolean }): ReadableStream<UIMessageChunk> {
  const gone = new AbortController()
  const chunks = chunksOf(run, resumes, gone.signal)
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await chunks.next()
      if (gone.signal.aborted) return
      if (done) controller.close()
      else controller.enqueue(value)
    },
    cancel: () => gone.abort(),
  })
}

async function* chunksOf(run: RunHandle, resumes: boolean, signal: AbortSignal): AsyncGenerator<UIMessageChunk> {
  let last: UIMessageChunk | undefined
  for await (const { chunk } of run.stream({ signal })) {
    last = chunk as UIMessageChunk
    const continued = continuedBy(last)
    if (!continued) yield last
    else if (resumes) yield* unfold(continued)
  }
  if (signal.aborted || last?.type === 'error' || last?.type === 'abort') return
  const status = (await run.info())?.status
  // The cause is on the run. It may hold what a client should not see.
  if (status === 'failed') yield { type: 'error', errorText: 'The answer failed.' }
  else if (status !== 'finished') yield { type: 'abort', reason: `The answer was ${status ?? 'erased'}.` }
}
