import type { VNode } from 'preact'

export function Recommendation({ text }: { text: string }): VNode {
  const [, advice = text, command] = /^(.*)Run: (session-journal .*)$/s.exec(text) ?? []
  return (
    <p>
      {advice}
      {command && <code>{command}</code>}
    </p>
  )
}
