import { Fragment, type VNode } from 'preact'
import type { Message } from '../../index.js'
import { type Address, linkWith } from '../navigation/address.js'
import { moment } from '../wording.js'
import { arrange, type Row } from './arrange.js'
import { PieceView } from './piece-view.js'

const SPEAKERS = { user: 'User', assistant: 'Assistant', tool: 'Tool', system: 'System' }

const ENDS_OF_STATES = {
  active: undefined,
  compacted: 'Compacted: the model no longer sees the messages above',
  rewound: 'Rewound: the marked messages above were taken back',
  dropped: 'Dropped: the file was rewritten without the marked messages above',
}

/** What Claude Code writes in the user's name when they stop it. */
const INTERRUPTION = /^\[Request interrupted by user[^\]]*\]$/

export function MessageList({ messages, address }: { messages: Message[]; address: Address }): VNode {
  const rows = arrange(messages, address.options.message)
  return (
    <>
      {rows.map((row, index) => {
        const { id, state } = row.message
        const ending = rows[index + 1]?.message.state !== state && ENDS_OF_STATES[state]
        return (
          <Fragment key={id}>
            <MessageView row={row} previous={rows[index - 1]?.message} address={address} />
            {ending && <p class="divider">{ending}</p>}
          </Fragment>
        )
      })}
    </>
  )
}

function MessageView({ row, previous, address }: { row: Row; previous?: Message; address: Address }): VNode {
  const { id, role, state, model, timestamp, partial, text } = row.message
  const isLinked = id === address.options.message
  const interrupts = INTERRUPTION.test(text)
  const continues = role !== 'user' && previous?.role === role && previous.state === state && previous.model === model
  const hasHeader = !continues || partial || isLinked
  const link = linkWith(address, { message: id })
  return (
    <article class={`message ${role} ${state}${isLinked ? ' linked' : ''}`} data-id={id}>
      {hasHeader ? (
        <header>
          <b>{SPEAKERS[role]}</b>
          <span class="clipped">{model}</span>
          {state !== 'active' && <span class="badge">{state}</span>}
          {(partial || interrupts) && <span class="badge warn">interrupted</span>}
          <a class="permalink" href={link} title="Link to this message">
            {timestamp ? moment(timestamp) : 'Link'}
          </a>
        </header>
      ) : (
        <a class="permalink aside" href={link} title="Link to this message" tabIndex={-1}>
          #
        </a>
      )}
      {row.pieces.map((piece, index) => (
        <PieceView key={`${index} ${isLinked}`} piece={piece} startsOpen={isLinked} />
      ))}
    </article>
  )
}
