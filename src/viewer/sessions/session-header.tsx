import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { SessionInfo } from '../../index.js'
import { journal } from '../api/journal.js'
import { Ago } from '../controls/ago.js'
import { Failure } from '../controls/notices.js'
import { useKeys } from '../navigation/use-keys.js'
import { allTokens, compact, counted, titleOf } from '../wording.js'
import { Badges } from './badges.js'
import { download } from './download.js'
import { ExportMenu } from './export-menu.js'
import { RenameForm } from './rename-form.js'

export function SessionHeader({ session, onEdit }: { session: SessionInfo; onEdit: () => void }): VNode {
  const { id, status, format, cwd, messageCount, usage, createdAt } = session
  const [renaming, setRenaming] = useState(false)
  const [error, setError] = useState<Error>()
  const editable = status === 'active' || status === 'archived'
  const archived = status === 'archived'
  useKeys({ r: () => setRenaming(editable) })

  function attempt(action: Promise<unknown>): void {
    setError(undefined)
    action.then(onEdit, setError)
  }

  function rename(title: string): void {
    attempt(journal.rename(id, title).then(() => setRenaming(false)))
  }

  return (
    <>
      {renaming ? (
        <RenameForm title={session.title ?? ''} onSave={rename} onCancel={() => setRenaming(false)} />
      ) : (
        <div class="title-line">
          <h1 title={titleOf(session)}>{titleOf(session)}</h1>
          <button type="button" disabled={!editable} onClick={() => setRenaming(true)}>
            Rename
          </button>
          <button
            type="button"
            disabled={!editable}
            onClick={() => attempt(journal.move(id, archived ? 'unarchive' : 'archive'))}
          >
            {archived ? 'Unarchive' : 'Archive'}
          </button>
          <ExportMenu onChoose={(options) => attempt(download(id, options))} />
        </div>
      )}
      {error && <Failure error={error} />}
      <p class="facts">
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
