import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { SessionInfo } from '../../index.js'
import { journal } from '../api/journal.js'
import { Ago } from '../controls/display.js'
import { Marked } from '../controls/marks.js'
import { Failure } from '../controls/notices.js'
import { useKeys } from '../navigation/keys.js'
import { allTokens, compact, counted, titleOf } from '../wording.js'
import { ExportMenu, ExportProgress, useExport } from './export.js'

export function SessionHeader({ session, onEdit }: { session: SessionInfo; onEdit: () => void }): VNode {
  const { id, status, format, cwd, messageCount, usage, createdAt } = session
  const [renaming, setRenaming] = useState(false)
  const [error, setError] = useState<Error>()
  const isEditing = useRef(false)
  const exporting = useExport(id)
  const editable = status === 'active' || status === 'archived'
  const archived = status === 'archived'
  useKeys({ r: () => setRenaming(editable) })

  // The form takes the focus with it when it closes.
  const renameButton = useRef<HTMLButtonElement>(null)
  const wasRenaming = useRef(false)
  useLayoutEffect(() => {
    if (wasRenaming.current && document.activeElement === document.body) renameButton.current?.focus()
    wasRenaming.current = renaming
  }, [renaming])

  /** One edit at a time, or a double click would make each twice. */
  async function attempt(edit: () => Promise<unknown>): Promise<void> {
    if (isEditing.current) return
    isEditing.current = true
    setError(undefined)
    await edit().then(onEdit, setError)
    isEditing.current = false
  }

  function rename(title: string): void {
    attempt(() => journal.rename(id, title).then(() => setRenaming(false)))
  }

  return (
    <>
      {renaming ? (
        <RenameForm title={session.title ?? ''} onSave={rename} onCancel={() => setRenaming(false)} />
      ) : (
        <div class="title-line">
          <h1 class="clipped" title={titleOf(session)}>
            <Marked text={titleOf(session)} />
          </h1>
          <button ref={renameButton} type="button" disabled={!editable} onClick={() => setRenaming(true)}>
            Rename
          </button>
          <button
            type="button"
            disabled={!editable}
            onClick={() => attempt(() => journal.move(id, archived ? 'unarchive' : 'archive'))}
          >
            {archived ? 'Unarchive' : 'Archive'}
          </button>
          <ExportMenu of={exporting} />
        </div>
      )}
      {error && <Failure error={error} />}
      <ExportProgress of={exporting} />
      <p class="facts remark">
        <Badges session={session} />
        <span>{format}</span>
        {cwd && <span>{cwd}</span>}
        <span>{counted(messageCount, 'message')}</span>
        {allTokens(usage) > 0 && (
          <span>
            {compact(allTokens(usage) - usage.outputTokens)} tokens in, {compact(usage.outputTokens)} out
          </span>
        )}
        <span>
          started <Ago time={createdAt} />
        </span>
        <span class="session-id">{id}</span>
      </p>
    </>
  )
}

interface RenameFormProps {
  title: string
  onSave: (title: string) => void
  onCancel: () => void
}

function RenameForm({ title, onSave, onCancel }: RenameFormProps): VNode {
  const input = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => input.current?.select(), [])

  function submit(event: Event): void {
    event.preventDefault()
    onSave(input.current?.value.trim() ?? '')
  }

  return (
    <form class="title-line" onSubmit={submit} onKeyDown={(event) => event.key === 'Escape' && onCancel()}>
      <input ref={input} class="clipped" aria-label="Title" defaultValue={title} required pattern=".*\S.*" />
      <button type="submit">Save</button>
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
    </form>
  )
}

export function Badges({ session }: { session: SessionInfo }): VNode {
  const { status, pinned, parent, sources, tags } = session
  return (
    <span class="badges">
      {status !== 'active' && <span class="badge warn">{status}</span>}
      {sources.some(({ missing }) => missing) && <span class="badge warn">file is gone</span>}
      {pinned && <span class="badge good">pinned</span>}
      {parent && <span class="badge">{parent.relation}</span>}
      {tags.map((tag) => (
        <span key={tag} class="badge">
          #{tag}
        </span>
      ))}
    </span>
  )
}
