import { useLayoutEffect } from 'preact/hooks'

export const isTyping = (): boolean => !!document.activeElement?.matches('input:not([type="checkbox"]), select')

/** Shortcuts of one key each, which rest while the user types. */
export function useKeys(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      const action = actions[event.key]
      if (!action || isTyping() || event.ctrlKey || event.metaKey || event.altKey) return
      event.preventDefault()
      action()
    }
    addEventListener('keydown', listener)
    return () => removeEventListener('keydown', listener)
  })
}
