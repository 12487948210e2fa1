import { useState } from 'preact/hooks'
import type { Page } from '../../index.js'
import type { Query } from './request.js'
import { type Loaded, useLoaded } from './use-loaded.js'

export interface Pages<T> extends Loaded<Page<T>> {
  number: number
  previous?: () => void
  next?: () => void
}

/** One page of a list at a time. Another query starts again at the first. */
export function usePages<T>(list: (query: Query) => Promise<Page<T>>, query: Query, revision?: number): Pages<T> {
  const key = JSON.stringify(query)
  const [trail, setTrail] = useState({ key, cursors: [] as string[] })
  const cursors = trail.key === key ? trail.cursors : []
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
