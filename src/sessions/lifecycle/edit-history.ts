import type { SessionRow } from '../../../projections/sessions.js'
import { placeOfMessage, type TranscriptRow, transcript } from '../../../projections/transcript.js'
import { treeOf } from '../../../projections/transcript-edits.js'
import { bodyOf } from '../../log/event-row.js'
import { check, checkOptions, is } from '../../model/check.js'
import { invalidInput } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { keysForId } from '../../model/message-key.js'
import { Batch, RECORD_RULES, type RecordOptions, type RecordRules, type Records } from '../batch.js'
import { messageIn, messageNotFound } from '../branches.js'
import { cancelRunsFrom } from '../runs/close-run.js'
import { asWritten, type SessionDecision } from '../session-command.js'
import { type SessionWrite, WRITE_RULES, type WriteOptions, type WriteResult } from '../session-write.js'

/**
 * The tokens of rewound messages still count, and `transcript({ includeRewound: true })` has them. An open run whose
 * input is removed is cancelled, and its text is dropped. Its `append`, and a `finish` with records, then fail with
 * `run_ended`.
 */
export interface RewindOptions extends RecordOptions, WriteOptions {
  /** The id of the first message to remove. */
  from: string
  /** Takes their place, in the same commit. */
  append?: Records
}

/** The transcript keeps the replaced messages as `compacted`, and rewinding the summary brings them back. */
export interface CompactOptions extends RecordOptions, WriteOptions {
  /**
   * Messages, or text that becomes a user message. It may reuse the id of a replaced message, but not of a kept one.
   */
  summary: string | Records
  /** The id of the first message that stays in the context. By default none does. */
  keepFrom?: string
}

export async function findMessage({ commit, sessionId }: SessionWrite, id: string): Promise<TranscriptRow> {
  for (const key of keysForId(id)) {
    const row = await commit.rows.get(transcript, sessionId, key)
    if (row && row.kind !== 'anchor' && row.state !== 'rewound') return row
  }
  throw messageNotFound(sessionId, id)
}

export function rewind(options: RewindOptions, rules: RecordRules): SessionDecision<WriteResult> {
  checkOptions(options, { ...WRITE_RULES, ...RECORD_RULES, from: is.text, append: is.anything })
  const { from, append = [] } = options
  check('from', from, is.text)
  const batch = new Batch(append, options, rules)
  return {
    when: ['active'],
    bytes: batch.bytes,
    describe: () => `rewind ${JSON.stringify(from)}\n${batch.describe()}`,
    repeated: asWritten,
    async decide(write): Promise<WriteResult> {
      const first = await findMessage(write, from)
      await cancelRunsFrom(write.commit, write.session as SessionRow, first.ordinal)
      const meta = { place: placeOfMessage(first) }
      await write.emit({ type: 'session.rewound', header: { key: first.key }, meta, ...bodyOf({ from }) })
      await batch.append(write)
      return write.result()
    },
  }
}

export function switchTo(messageId: string): SessionDecision<WriteResult> {
  check('messageId', messageId, is.text)
  return {
    when: ['active'],
    describe: () => `switch ${JSON.stringify(messageId)}`,
    repeated: asWritten,
    async decide({ commit, sessionId, session, emit, result }): Promise<WriteResult> {
      const message = messageIn(await treeOf(commit.rows, sessionId), sessionId, messageId)
      if (message.state !== 'rewound') return result()
      // Whatever a run answers, its answer would come at the end of another branch.
      await cancelRunsFrom(commit, session as SessionRow, 0)
      const meta = { place: placeOfMessage(message) }
      await emit({ type: 'session.switched', header: { key: message.key }, meta, ...bodyOf({ to: messageId }) })
      return result()
    },
  }
}

export function clear(): SessionDecision<WriteResult> {
  return {
    when: ['new', 'active'],
    describe: () => 'clear',
    repeated: asWritten,
    async decide({ commit, session, emit, result }): Promise<WriteResult> {
      if (session) await cancelRunsFrom(commit, session, 0)
      if (session?.messageCount) await emit({ type: 'session.cleared', ...bodyOf({}) })
      return result()
    },
  }
}

export function compact(options: CompactOptions, rules: RecordRules): SessionDecision<WriteResult> {
  checkOptions(options, { ...WRITE_RULES, ...RECORD_RULES, summary: is.anything, keepFrom: is.text })
  const { summary, keepFrom } = options
  const batch = new Batch(
    typeof summary === 'string' ? { role: 'user', content: summary } : (summary ?? []),
    options,
    rules,
  )
  if (!summary || !batch.hasMessage)
    throw invalidInput('summary must be text that is not empty, or hold at least one message.')
  return {
    when: ['active'],
    bytes: batch.bytes,
    describe: () => `compact ${JSON.stringify(keepFrom)}\n${batch.describe()}`,
    repeated: asWritten,
    async decide(write): Promise<WriteResult> {
      const kept = keepFrom === undefined ? undefined : await findMessage(write, keepFrom)
      if (kept && kept.state !== 'active')
        throw invalidInput(`keepFrom names a ${kept.state} message. Take one from the context.`)
      if (kept) await checkNotKept(write, batch, kept)
      await write.emit({
        type: 'session.compacted',
        header: defined({ key: kept?.key }),
        meta: kept && { place: placeOfMessage(kept) },
        ...bodyOf(defined({ keepFrom })),
      })
      await batch.summarise(write, kept)
      return write.result()
    },
  }
}

/** The context would have the id twice. */
async function checkNotKept({ commit, sessionId }: SessionWrite, summary: Batch, kept: TranscriptRow): Promise<void> {
  summary.want(commit, sessionId)
  for (const key of summary.keys) {
    const row = await commit.rows.get(transcript, sessionId, key)
    if (row && row.state !== 'rewound' && row.ordinal >= kept.ordinal)
      throw invalidInput('summary has the id of a message that keepFrom keeps. Leave it out, or give it another id.')
  }
}
