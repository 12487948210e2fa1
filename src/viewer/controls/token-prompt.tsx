import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { storedToken, storeToken } from '../api/token.js'

export function TokenPrompt({ onDone }: { onDone: () => void }): VNode {
  const input = useRef<HTMLInputElement>(null)
  useEffect(() => input.current?.focus(), [])

  function submit(event: Event): void {
    event.preventDefault()
    storeToken(input.current?.value.trim() ?? '')
    onDone()
  }

  return (
    <form class="token-prompt" onSubmit={submit}>
      <h1>This journal needs a token</h1>
      <p>
        It is the server’s <code>SESSION_JOURNAL_TOKEN</code>. This tab keeps it until you close it.
      </p>
      <input ref={input} type="password" aria-label="Token" required pattern="[ -~]+" autocomplete="off" />
      {storedToken() && (
        <p class="failure" role="alert">
          The server refused that token.
        </p>
      )}
      <button type="submit">Open the journal</button>
    </form>
  )
}
