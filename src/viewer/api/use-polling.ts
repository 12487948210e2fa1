import { useEffect, useState } from 'preact/hooks'

const INTERVAL_MS = 5000

/** A number that grows every few seconds while the page is in view, and whenever the function is called. */
export function usePolling(): [revision: number, poll: () => void] {
  const [revision, setRevision] = useState(0)
  const poll = (): void => setRevision((count) => count + 1)
  useEffect(() => {
    const timer = setInterval(() => document.hidden || poll(), INTERVAL_MS)
    return () => clearInterval(timer)
  }, [])
  return [revision, poll]
}
