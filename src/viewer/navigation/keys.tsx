import type { VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { Definitions } from '../controls/display.js'
import { type Address, linkToSession } from './address.js'

export const isTyping = (): boolean =>
  !!document.activeElement?.matches('input:not([type="checkbox"], [type="radio"]), select, textarea')

const TYPING_PAUSE_MS = 1000
const ENDS_OF_TYPING = ['Enter', 'Escape', 'Tab']

const bindings = new Set<Record<string, () => void>>()
let lastTypedAt = Number.NEGATIVE_INFINITY

/** Shortcuts of one key each. */
export function useKeys(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    bindings.add(actions)
    return () => void bindings.delete(actions)
  })
}

/**
 * A key that is no shortcut, or one in a field, starts a run of typing, which a pause, a click or Enter ends. No key of
 * the run is a shortcut, even if its field has gone meanwhile, or there never was one.
 */
export function listenToKeys(): void {
  const endTyping = (): void => {
    lastTypedAt = Number.NEGATIVE_INFINITY
  }
  addEventListener('pointerdown', endTyping)
  addEventListener('keydown', (event) => {
    const { key = '', timeStamp } = event
    if (ENDS_OF_TYPING.includes(key)) return endTyping()
    if (key.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return
    const isInRun = timeStamp - lastTypedAt < TYPING_PAUSE_MS
    const bound = [...bindings].flatMap((actions) => actions[key] ?? [])
    const acts = bound.length > 0 && !isTyping() && (!isInRun || key === '/')
    // A space by itself scrolls, or presses a button.
    if (acts ? key === '/' : key !== ' ' || isInRun) lastTypedAt = timeStamp
    if (!acts) return
    event.preventDefault()
    for (const action of bound) action()
  })
}

const shownSearchField = (): HTMLInputElement | undefined =>
  [...document.querySelectorAll<HTMLInputElement>('search input')].find((field) => field.offsetParent)

/** Goes to the list first if the search field is not shown: on another page, or behind a session in a narrow window. */
export function useSearchKey(address: Address): void {
  const isWanted = useRef(false)
  function focusIfWanted(): void {
    const field = isWanted.current && shownSearchField()
    if (!field) return
    isWanted.current = false
    field.focus()
    field.select()
  }
  useLayoutEffect(focusIfWanted)
  useKeys({
    '/'() {
      isWanted.current = true
      if (shownSearchField()) focusIfWanted()
      else location.assign(linkToSession(undefined, address.page === 'sessions' ? address : undefined))
    },
  })
}

const SHORTCUTS: [keys: string[], meaning: string][] = [
  [['/'], 'Search'],
  [['j', 'k'], 'Next and previous in the list'],
  [['g', 'G'], 'First and latest message'],
  [['r'], 'Rename the session'],
  [['1', '2', '3', '4'], 'Sessions, usage, events, health'],
  [['t'], 'Light or dark'],
  [['?'], 'These shortcuts'],
]

export function Shortcuts(): VNode {
  const keyCaps = (keys: string[]): VNode[] => keys.map((key) => <kbd key={key}>{key}</kbd>)
  return <Definitions class="shortcuts" items={SHORTCUTS.map(([keys, meaning]) => [keyCaps(keys), meaning])} />
}
