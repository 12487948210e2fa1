import { useLayoutEffect, useRef, useState } from 'preact/hooks'

/** Where the reader was in one entry of the tab's history, by name: pages of lists, open folds, scroll positions. */
type Places = Record<string, unknown>

const STORAGE_KEY = 'session-journal.places'
const MOST_ENTRIES = 100

const entries = new Map<string, Places>(JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '[]'))
const readers = new Set<() => [name: string, place: unknown]>()

let entry: string | undefined
/** The current entry's places whose components are yet to mount. */
let unclaimed: Places = {}

/** Notes the places of the entry that was left, so it must come before the page is redrawn. True for Back and Forward. */
export function enterHistoryEntry(): boolean {
  const known: string | undefined = history.state?.entry
  if (known && known === entry) return false
  notePlaces()
  entry = known ?? Math.random().toString(36).slice(2)
  unclaimed = { ...entries.get(entry) }
  if (!known) history.replaceState({ entry }, '')
  return !!known
}

function notePlaces(): void {
  if (!entry) return
  const places = [...readers].map((read) => read()).filter(([, place]) => place !== undefined)
  entries.delete(entry)
  entries.set(entry, { ...unclaimed, ...Object.fromEntries(places) })
}

/** Takes up the places that the tab had before a reload, and stores them for the next. */
export function keepPlaces(): void {
  history.scrollRestoration = 'manual'
  enterHistoryEntry()
  addEventListener('pagehide', () => {
    notePlaces()
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...entries].slice(-MOST_ENTRIES)))
  })
}

/** What `read` gave when this entry was left, if the component mounts through Back, Forward or a reload. It must be JSON. */
export function usePlace<T>(name: string | undefined, read: () => T | undefined): T | undefined {
  const [kept] = useState(() => {
    if (!name) return undefined
    const { [name]: place, ...others } = unclaimed
    unclaimed = others
    return place as T | undefined
  })
  useLayoutEffect(() => {
    if (!name) return undefined
    const reader = (): [string, unknown] => [name, read()]
    readers.add(reader)
    return () => void readers.delete(reader)
  })
  return kept
}

/** State that comes back with Back, Forward and a reload, if it has a name. */
export function useKept<T>(name: string | undefined, initial: T): [T, (value: T) => void] {
  const kept: T | undefined = usePlace(name, (): T | undefined => (value === initial ? undefined : value))
  const [value, setValue] = useState<T>(kept ?? initial)
  return [value, setValue]
}

const SCROLLING = ['.rows', '.page', '.relatives']
const READER_ACTS = ['wheel', 'pointerdown', 'keydown']

/** Scrolls the lists and the page to where they were, as their content arrives, unless the reader acts first. */
export function useKeptScrolling(): void {
  const topOf = (selector: string): number => document.querySelector(selector)?.scrollTop ?? 0
  const wanted = useRef<number[]>(undefined)
  const kept = usePlace('scrolling', (): number[] => wanted.current ?? SCROLLING.map(topOf))
  useLayoutEffect(() => {
    if (!kept) return undefined
    wanted.current = kept
    const startedIn = entry
    const changes = new MutationObserver(() => {
      if (entry !== startedIn) return stop()
      for (const [index, selector] of SCROLLING.entries())
        if (kept[index]) document.querySelector(selector)?.scrollTo(0, kept[index])
      if (SCROLLING.every((selector, index) => topOf(selector) + 1 > (kept[index] ?? 0))) stop()
    })
    function stop(): void {
      wanted.current = undefined
      changes.disconnect()
      for (const type of READER_ACTS) removeEventListener(type, stop)
    }
    changes.observe(document.body, { childList: true, subtree: true })
    for (const type of READER_ACTS) addEventListener(type, stop, { passive: true })
    return stop
  }, [])
}
