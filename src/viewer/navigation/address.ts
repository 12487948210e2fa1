import { useEffect, useState } from 'preact/hooks'
import { useListener } from '../use-listener.js'
import { enterHistoryEntry } from './place.js'

/** All that a shared link must hold: `#/{page}/{sessionId}?{options}`. */
export interface Address {
  page: string
  sessionId?: string
  options: Record<string, string | undefined>
}

/** `visit` grows with each step back or forward in the history. */
export function useAddress(): [address: Address, visit: number] {
  const [{ hash, visit }, setLocation] = useState({ hash: location.hash, visit: 0 })
  function arrive(): void {
    const returns = enterHistoryEntry()
    setLocation((last) => ({ hash: location.hash, visit: last.visit + (returns ? 1 : 0) }))
  }
  // The first comes at once, but not for every link in every browser.
  useListener(window, 'popstate', arrive)
  useListener(window, 'hashchange', arrive)
  return [parse(hash), visit]
}

export function linkTo({ page, sessionId, options }: Address): string {
  const query = new URLSearchParams(Object.entries(options).filter((entry): entry is [string, string] => !!entry[1]))
  return `#/${page}${sessionId ? `/${encodeURIComponent(sessionId)}` : ''}${query.size > 0 ? `?${query}` : ''}`
}

export function linkWith(address: Address, options: Address['options']): string {
  return linkTo({ ...address, options: { ...address.options, ...options } })
}

/** Keeps the search and the filters that `from` has. */
export function linkToSession(sessionId: string | undefined, from?: Address, message?: string): string {
  const options = { ...from?.options, tab: undefined, type: undefined, branch: undefined, message }
  return linkTo({ page: 'sessions', sessionId, options })
}

/** Leaves no step in the history, which would otherwise get one for each letter typed. */
export function setOptions(options: Address['options']): void {
  location.replace(linkWith(parse(location.hash), options))
}

function parse(hash: string): Address {
  const [, page, id, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? []
  // Unlike decodeURIComponent, this does not throw on a link that was cut short.
  const sessionId = new URLSearchParams(`id=${id}`).get('id') || undefined
  return { page: page || 'sessions', sessionId, options: Object.fromEntries(new URLSearchParams(query)) }
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Session journal` : 'Session journal'
    return () => {
      document.title = 'Session journal'
    }
  }, [title])
}
