import type { VNode } from 'preact'
import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import { Empty, Progress } from '../controls/notices.js'
import { type Address, linkTo } from '../navigation/address.js'
import { useKeys } from '../navigation/use-keys.js'
import type { LiveSession } from '../sessions/use-live-session.js'
import { hasEarlier, hasLater, messagesIn } from './frame.js'
import { FrameQueue, type Framing } from './frame-queue.js'
import { MessageList } from './message-list.js'
import { Runs } from './runs.js'
import { isAtBottom, Scroller } from './scroller.js'

interface TranscriptProps {
  sessionId: string
  address: Address
  live: LiveSession
}

export function Transcript({ sessionId, address, live }: TranscriptProps): VNode {
  const linked = address.options.message
  const [{ value: frame, error }, setFraming] = useState<Framing>({})
  const queue = useMemo(() => new FrameQueue(sessionId, setFraming), [sessionId])
  const scroller = useRef<HTMLElement>(null)

  const open = (): void => queue.jump(linked ? { to: 'message', id: linked } : { to: 'end' })
  const toStart = (): void => queue.jump({ to: 'start' })
  const toEnd = (): void => queue.jump({ to: 'end' })
  useEffect(open, [linked])
  useEffect(() => void (live.edits > 0 && queue.reread()), [live.edits])
  useEffect(() => void (live.revision > 0 && queue.extend(() => isAtBottom(scroller.current))), [live.revision])
  useKeys({ g: toStart, G: toEnd })

  // A run's text changes many times a second, and must not redraw the messages.
  const list = useMemo(
    () => frame && <MessageList messages={messagesIn(frame)} address={address} />,
    [frame, linkTo(address)],
  )
  const progress = <Progress of={{ value: frame, error, reload: open }} />
  if (!frame) return progress

  const shift = (direction: -1 | 1): void => {
    if (direction < 0 ? hasEarlier(frame) : hasLater(frame)) queue.shift(direction)
  }
  const isEmpty = frame.stretch.messages.length === 0
  return (
    <div class="transcript">
      {progress}
      {frame.missed && <p class="failure">The linked message is not in this session. These are its latest.</p>}
      <Scroller element={scroller} jump={frame.jump} reachesEnd={!hasLater(frame)} onEdge={shift}>
        {hasEarlier(frame) && (
          <button type="button" class="shift" onClick={() => shift(-1)}>
            Earlier messages
          </button>
        )}
        {isEmpty && <Empty title="No messages yet">They appear here as they are written.</Empty>}
        {list}
        {hasLater(frame) ? (
          <button type="button" class="shift" onClick={() => shift(1)}>
            Later messages
          </button>
        ) : (
          <Runs sessionId={sessionId} live={live} />
        )}
      </Scroller>
      <div class="jumps" hidden={isEmpty}>
        <button type="button" aria-label="First message" title="First message (g)" onClick={toStart}>
          ↑
        </button>
        <button type="button" aria-label="Latest message" title="Latest message (G)" onClick={toEnd}>
          ↓
        </button>
      </div>
    </div>
  )
}
