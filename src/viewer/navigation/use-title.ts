import { useEffect } from 'preact/hooks'

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Session journal` : 'Session journal'
    return () => {
      document.title = 'Session journal'
    }
  }, [title])
}
