const KEY = 'session-journal.theme'

export function restoreTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? ''
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'
  const next = (localStorage.getItem(KEY) ?? system) === 'dark' ? 'light' : 'dark'
  if (next === system) localStorage.removeItem(KEY)
  else localStorage.setItem(KEY, next)
  restoreTheme()
}
