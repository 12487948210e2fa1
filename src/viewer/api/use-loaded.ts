import { useEffect, useMemo, useState } from 'preact/hooks'

export interface Loaded<T> {
  value?: T
  error?: Error
  reload(): void
}

/**
 * Loads what `key` names. A new key drops the value at once; a new `revision` keeps it in view until the next one is
 * there.
 */
export function useLoaded<T>(key: string, load: () => Promise<T>, revision = 0): Loaded<T> {
  const [, redraw] = useState({})
  const loaded = useMemo(() => {
    const outcome: Loaded<T> = {
      reload: oneAtATime(async () => {
        try {
          outcome.value = await load()
          outcome.error = undefined
        } catch (error) {
          outcome.error = error as Error
        }
        redraw({})
      }),
    }
    return outcome
  }, [key])
  useEffect(() => loaded.reload(), [loaded, revision])
  return loaded
}

/** Calls that come while it works become one more, so that a busy session cannot flood a slow server. */
function oneAtATime(work: () => Promise<void>): () => void {
  let last = Promise.resolve()
  let isWaiting = false
  return () => {
    if (isWaiting) return
    isWaiting = true
    last = last.then(() => {
      isWaiting = false
      return work()
    })
  }
}
