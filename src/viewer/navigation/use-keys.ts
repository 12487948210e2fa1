import { useLayoutEffect } from 'preact/hooks'

/** Shortcuts of one key each, which rest while the user types. */
export function useKeys(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      const action = actions[event.key]
      const isTyping = event.target instanceof Element && event.target.matches('input, select')
      if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return
      event.preventDefault()
      action()
    }
    addEventListener('keydown', listener)
    return () => removeEventListener('keydown', listener)
  })
}
