import { useEffect, useMemo, useState } from 'preact/hooks'
import type { Page } from '../../index.js'
import { useKept } from '../navigation/place.js'
import { useChanges } from './connection.js'
import type { Query, RequestError } from './http.js'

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
          if ((error as RequestError).status === 404) outcome.value = undefined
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

export interface Pages<T> extends Loaded<Page<T>> {
  number: number
  previous?: () => void
  next?: () => void
}

/** One page of a list at a time. Another query starts again at the first. */
export function usePages<T>(list: (query: Query) => Promise<Page<T>>, query: Query, revision?: number): Pages<T> {
  const key = JSON.stringify(query)
  const [trail, setTrail] = useKept<{ key: string; cursors: string[] } | undefined>(`${list.name} ${key}`, undefined)
  const cursors = trail?.key === key ? trail.cursors : []
  const cursor = cursors.at(-1)
  const loaded = useLoaded(`${key} ${cursor}`, () => list({ ...query, cursor }), revision)
  const nextCursor = loaded.value?.nextCursor
  return {
    ...loaded,
    number: cursors.length + 1,
    previous: cursor ? () => setTrail({ key, cursors: cursors.slice(0, -1) }) : undefined,
    next: nextCursor ? () => setTrail({ key, cursors: [...cursors, nextCursor] }) : undefined,
  }
}

const INTERVAL_MS = 5000

/** `useChanges`, and a step every few seconds or at a call, for what no event tells of, such as a file on disk. */
export function usePolling(): [revision: number, poll: () => void] {
  const [revision, setRevision] = useState(0)
  const poll = (): void => setRevision((count) => count + 1)
  useEffect(() => {
    const timer = setInterval(() => document.hidden || poll(), INTERVAL_MS)
    return () => clearInterval(timer)
  }, [])
  return [revision + useChanges(), poll]
}
