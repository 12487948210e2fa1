import type { VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { checkServer, useConnection, useServerState } from '../api/connection.js'
import { storeToken } from '../api/http.js'

/** It goes above the page, which keeps what it shows. */
export function ConnectionNotice(): VNode | null {
  const connection = useConnection()
  const reason = useServerState('reason')
  if (connection === 'locked') return <TokenPrompt refusal={reason} />
  if (connection !== 'lost') return null
  return (
    <p class="connection-notice" role="alert">
      <b>{reason ?? 'The server does not answer.'}</b> This page may be out of date, and goes on by itself once{' '}
      <code>session-journal serve</code> is back.
    </p>
  )
}

function TokenPrompt({ refusal }: { refusal: string | undefined }): VNode {
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => input.current?.focus(), [])

  function submit(event: Event): void {
    event.preventDefault()
    storeToken(input.current?.value.trim() ?? '')
    input.current?.select()
    void checkServer()
  }

  return (
    <form class="connection-notice" onSubmit={submit}>
      <p>
        <b>This journal needs a token.</b> It is the server’s <code>SESSION_JOURNAL_TOKEN</code>. This tab keeps it
        until you close it.
      </p>
      <input ref={input} type="password" aria-label="Token" required pattern="[ -~]+" autocomplete="off" />
      <button type="submit">Open the journal</button>
      {refusal && (
        <span class="bad" role="alert">
          {refusal}
        </span>
      )}
    </form>
  )
}
