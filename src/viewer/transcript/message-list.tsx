import { Fragment, type VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import type { BranchPoint, Message, SessionInfo } from '../../index.js'
import { isBoilerplate, type PartOrBoilerplate, splitBoilerplate } from '../../model/boilerplate.js'
import { parseQuery } from '../../model/text/query.js'
import { KeptAs } from '../controls/display.js'
import { Sought, spansIn } from '../controls/marks.js'
import { type Address, linkToSession, linkWith } from '../navigation/address.js'
import { dateAndTime, legible } from '../wording.js'
import { Stepper } from './branch-controls.js'
import { type Piece, PieceView } from './piece-view.js'
import { linkSubagents, type SubagentLink, type TimedPiece } from './subagent-links.js'

const SPEAKERS = { user: 'User', assistant: 'Assistant', tool: 'Tool', system: 'System' }

const ENDS_OF_STATES = {
  active: undefined,
  compacted: 'Compacted: the model no longer sees the messages above',
  rewound: 'Rewound: the marked messages above were taken back',
  dropped: 'Dropped: the file was rewritten without the marked messages above',
}

/** What an agent may write in the user's name when they stop it. */
const INTERRUPTION = /^\[Request interrupted by user[^\]]*\]$/

interface MessageListProps {
  messages: Message[]
  branchPoints: BranchPoint[] | undefined
  subagents: SessionInfo[] | undefined
  address: Address
}

export function MessageList({ messages, branchPoints = [], subagents = [], address }: MessageListProps): VNode {
  const { message: linked, branch } = address.options
  const byId = new Map(branchPoints.flatMap(({ messageIds }) => messageIds.map((id) => [id, messageIds])))
  // Among all the messages, a rewound one may have the id of another.
  const alternativesOf = ({ id, state }: Message): string[] | undefined =>
    branch || state !== 'rewound' ? byId.get(id) : undefined
  const rows = arrange(messages, linked, alternativesOf)
  const timed = rows.flatMap(({ pieces, message }) => pieces.map((piece): TimedPiece => [piece, message.timestamp]))
  const links = linkSubagents(timed, subagents)
  return (
    <>
      {rows.map((row, index) => {
        const { state } = row.message
        const ending = rows[index + 1]?.message.state !== state && ENDS_OF_STATES[state]
        return (
          <Fragment key={row.key}>
            <MessageView row={row} previous={rows[index - 1]?.message} links={links} address={address} />
            {ending && <p class="divider">{ending}</p>}
          </Fragment>
        )
      })}
    </>
  )
}

interface MessageViewProps {
  row: Row
  previous?: Message
  links: Map<Piece, SubagentLink[]>
  address: Address
}

function MessageView({ row, previous, links, address }: MessageViewProps): VNode {
  const { id, role, state, model, timestamp, partial, transcriptOnly, queued, error, text } = row.message
  const isLinked = id === address.options.message
  const interrupts = INTERRUPTION.test(text)
  const words = (isLinked && address.options.q?.trim()) || undefined
  const query = useMemo(() => (words ? parseQuery(words) : undefined), [words])
  const isFolded = isBoilerplate(row.message)
  const continues =
    role !== 'user' &&
    previous?.role === role &&
    previous.state === state &&
    previous.model === model &&
    !previous.error
  const isMarked = partial || transcriptOnly || interrupts || error
  const hasHeader = !(continues || isFolded) || isMarked || isLinked || row.alternatives
  const opens = ({ part }: Piece): boolean =>
    isLinked && (part.type !== 'boilerplate' || (query ? spansIn(part.text, query).length > 0 : isFolded))
  const classes = ['message', isFolded ? 'injected' : role, state, error && 'error', isLinked && 'linked']
  const link = linkWith(address, { message: id })
  return (
    <article class={classes.filter(Boolean).join(' ')} data-id={id}>
      {hasHeader ? (
        <header class="remark">
          <b>{SPEAKERS[isFolded ? 'system' : role]}</b>
          {row.alternatives && <Stepper messageId={id} alternatives={row.alternatives} address={address} />}
          <span class="clipped">{model}</span>
          {state !== 'active' && <span class="badge">{state}</span>}
          {error && <span class="badge bad">error</span>}
          {queued && (
            <span class="badge" title="Typed while the model was at work">
              queued
            </span>
          )}
          {transcriptOnly && <span class="badge warn">not sent to the model</span>}
          {((partial && !error) || interrupts) && <span class="badge warn">interrupted</span>}
          <a class="permalink" href={link} title="Link to this message">
            {timestamp ? dateAndTime(timestamp) : 'Link'}
          </a>
        </header>
      ) : (
        <a class="permalink aside" href={link} title="Link to this message" tabIndex={-1}>
          #
        </a>
      )}
      <Sought.Provider value={query}>
        {row.pieces.map((piece, index) => (
          <KeptAs.Provider key={`${index} ${isLinked} ${words}`} value={`piece ${index} of ${row.key}`}>
            <PieceView piece={piece} isAnswer={role === 'assistant'} startsOpen={opens(piece)} />
            {links.get(piece)?.map((subagent) => (
              <a key={subagent.id} class="subagent clipped" href={linkToSession(subagent.id, address)}>
                Subagent: {legible(subagent.title)}
              </a>
            ))}
          </KeptAs.Provider>
        ))}
      </Sought.Provider>
    </article>
  )
}

interface Row {
  /** Unlike an id, no other row has it. */
  key: string
  message: Message
  pieces: Piece[]
  alternatives?: string[]
}

/** Moves each result to its call, except those of the linked message, which must stay to be seen. */
function arrange(
  messages: Message[],
  linked: string | undefined,
  alternativesOf: (message: Message) => string[] | undefined,
): Row[] {
  const uses = new Map<string, number>()
  const unanswered = new Map<string, Piece>()
  const rows: Row[] = []
  for (const message of messages) {
    const pieces: Piece[] = []
    for (const part of splitBoilerplate(message).filter(saysSomething)) {
      const call = part.type === 'tool_result' && message.id !== linked && unanswered.get(part.callId)
      if (call) {
        call.result = part
        unanswered.delete(part.callId)
        continue
      }
      const piece = { part }
      if (part.type === 'tool_call') unanswered.set(part.callId, piece)
      pieces.push(piece)
    }
    const earlier = uses.get(message.id) ?? 0
    uses.set(message.id, earlier + 1)
    const row = { key: `${earlier} ${message.id}`, message, pieces, alternatives: alternativesOf(message) }
    if (pieces.length > 0 || message.id === linked || row.alternatives) rows.push(row)
  }
  return rows
}

function saysSomething(part: PartOrBoilerplate): boolean {
  if (part.type === 'text' || part.type === 'reasoning') return /\S/.test(part.text)
  // The AI SDK's mark between steps.
  return part.type !== 'unknown' || (part.value as { type?: unknown } | null)?.type !== 'step-start'
}
