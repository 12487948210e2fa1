import { useLayoutEffect, useState } from 'preact/hooks'
import type { JournalEvent, Page } from '../../index.js'
import { type RequestError, send, storedToken } from './http.js'

const CHECK_EVERY_MS = 1500
/** A suspended server takes connections and says nothing, so only time tells. */
const SILENCE_MS = 4000
const GIVE_UP_MS = 15_000

/** `locked`: the server answers, and wants a token. */
export type Connection = 'connecting' | 'live' | 'lost' | 'locked'

interface ServerState {
  connection: Connection
  /** Why it is lost or locked, if the server said. */
  reason?: string
  changes: number
}

let state: ServerState = { connection: 'connecting', changes: 0 }
const listeners = new Set<() => void>()

function update(change: Partial<ServerState>): void {
  state = { ...state, ...change }
  for (const listener of [...listeners]) listener()
}

export function onServerState(listener: (state: ServerState) => void): () => void {
  const notify = (): void => listener(state)
  listeners.add(notify)
  return () => void listeners.delete(notify)
}

export function useServerState<K extends keyof ServerState>(name: K): ServerState[K] {
  const [value, setValue] = useState(state[name])
  useLayoutEffect(() => {
    setValue(state[name])
    return onServerState((next) => setValue(next[name]))
  }, [])
  return value
}

/** The one account of the server that every part of the page goes by. */
export const useConnection = (): Connection => useServerState('connection')

/** Grows when the journal gets an event, when this page has written, and when the server is back. */
export const useChanges = (): number => useServerState('changes')

export const noteChange = (): void => update({ changes: state.changes + 1 })

/** Asks in turns, since a stream for each tab would use up the six connections that a browser allows a host. */
export function watchServer(): void {
  const check = (): void => void ((!document.hidden || state.connection !== 'live') && checkServer())
  setInterval(check, CHECK_EVERY_MS)
  document.addEventListener('visibilitychange', check)
  check()
}

let checking: Promise<boolean> | undefined

/** Whether the server answers now. */
export function checkServer(): Promise<boolean> {
  checking ??= askForNews().finally(() => {
    checking = undefined
  })
  return checking
}

let position: number | undefined

async function askForNews(): Promise<boolean> {
  const token = storedToken()
  const silence = setTimeout(() => update({ connection: 'lost', reason: undefined }), SILENCE_MS)
  try {
    // After a break, it may be another journal.
    const query = { order: 'desc', limit: 1, after: state.connection === 'live' ? position : undefined }
    const response = await send('v1/log', { query, signal: AbortSignal.timeout(GIVE_UP_MS) })
    const [newest] = ((await response.json()) as Page<JournalEvent>).items
    const isNews = state.connection === 'live' ? !!newest : state.connection !== 'connecting'
    position = newest?.position ?? query.after
    update({ connection: 'live', reason: undefined, changes: state.changes + (isNews ? 1 : 0) })
    return true
  } catch (error) {
    const { status, message } = error as RequestError
    if (status !== 401) update({ connection: 'lost', reason: status ? message : undefined })
    else if (token === storedToken())
      update({ connection: 'locked', reason: token ? 'The server refused that token.' : undefined })
    return false
  } finally {
    clearTimeout(silence)
  }
}

export function whenLive(): Promise<void> {
  return new Promise((resolve) => {
    if (state.connection === 'live') return resolve()
    const stop = onServerState(({ connection }) => {
      if (connection !== 'live') return
      stop()
      resolve()
    })
  })
}

/** No answer, a call for a token, or a proxy whose server is away. */
const OUTAGES = [undefined, 401, 502, 503, 504]

/** Waits out a server that is away or locked. It fails only if the fault is this read's own. */
export async function readThroughOutages<T>(read: () => Promise<T>): Promise<T> {
  for (let failuresWhileLive = 0; ; ) {
    try {
      return await read()
    } catch (error) {
      if (!OUTAGES.includes((error as RequestError).status)) throw error
      if ((await checkServer()) && ++failuresWhileLive > 2) throw error
      await whenLive()
    }
  }
}
