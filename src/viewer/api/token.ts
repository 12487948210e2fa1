const KEY = 'session-journal.token'

const refusals = new EventTarget()

export const storedToken = (): string | null => sessionStorage.getItem(KEY)

export const storeToken = (token: string): void => sessionStorage.setItem(KEY, token)

export const reportRefusal = (): void => void refusals.dispatchEvent(new Event('refused'))

/** Returns the function that stops listening. */
export function onRefusal(listener: () => void): () => void {
  refusals.addEventListener('refused', listener)
  return () => refusals.removeEventListener('refused', listener)
}
