import type { VNode } from 'preact'
import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import { journal } from '../api/journal.js'
import { useLoaded, usePolling } from '../api/use-loaded.js'
import { Ago } from '../controls/display.js'
import { Empty, Progress } from '../controls/notices.js'
import { type Address, linkTo } from '../navigation/address.js'
import { useKeys } from '../navigation/keys.js'
import { usePlace } from '../navigation/place.js'
import type { LiveSession } from '../sessions/use-live-session.js'
import { legible } from '../wording.js'
import { BranchBar } from './branch-controls.js'
import { type Frame, FrameQueue, type FrameState, hasEarlier, hasLater, type Jump, messagesIn } from './frame.js'
import { Markdown } from './markdown.js'
import { MessageList } from './message-list.js'
import { isAtBottom, placeIn, Scroller } from './scroller.js'
import { subagentsOf } from './subagents.js'

interface TranscriptProps {
  sessionId: string
  address: Address
  live: LiveSession
}

export function Transcript({ sessionId, address, live }: TranscriptProps): VNode {
  const { message: linked, branch } = address.options
  const [{ value: frame, error }, setFrameState] = useState<FrameState>({})
  const queue = useMemo(
    () => new FrameQueue((query) => journal.messages(sessionId, { ...query, branch }), setFrameState),
    [sessionId, branch],
  )
  const points = useLoaded(sessionId, () => journal.branchPoints(sessionId), live.revision).value
  // A new subagent is no event of this session's.
  const [polls] = usePolling()
  const subagents = useLoaded(sessionId, () => subagentsOf(sessionId), live.revision + polls).value
  const [atBottom, setAtBottom] = useState(true)
  const isGrowing = useHasGrown(frame) || Object.keys(live.drafts).length > 0
  const scroller = useRef<HTMLElement>(null)

  const kept: Jump | undefined = usePlace('transcript', () =>
    frame ? placeIn(scroller.current, !hasLater(frame)) : kept,
  )

  const open = (): void => queue.jump((!frame && kept) || (linked ? { to: 'message', id: linked } : { to: 'end' }))
  const toStart = (): void => queue.jump({ to: 'start' })
  const toEnd = (): void => queue.jump({ to: 'end' })
  useEffect(open, [linked, linked && address.options.q])
  useEffect(() => void (live.edits > 0 && queue.reread()), [live.edits])
  useEffect(() => void (live.revision > 0 && queue.extend(() => isAtBottom(scroller.current))), [live.revision])
  useKeys({ g: toStart, G: toEnd })

  // A run's text changes many times a second, and must not redraw the messages.
  const list = useMemo(
    () =>
      frame && (
        <MessageList messages={messagesIn(frame)} branchPoints={points} subagents={subagents} address={address} />
      ),
    [frame, points, subagents?.map(({ id, title }) => id + title).join(), linkTo(address)],
  )
  const progress = <Progress of={{ value: frame, error, reload: open }} />
  const isActive = frame?.range.messages.every(({ state }) => state !== 'rewound')
  const branchBar = branch && <BranchBar sessionId={sessionId} branch={branch} isActive={isActive} address={address} />
  if (!frame)
    return (
      <>
        {branchBar}
        {progress}
      </>
    )

  const shift = (direction: -1 | 1): void => {
    if (direction < 0 ? hasEarlier(frame) : hasLater(frame)) queue.shift(direction)
  }
  const isEmpty = frame.range.messages.length === 0
  return (
    <div class="transcript">
      {branchBar}
      {progress}
      {frame.missed && <p class="failure">The linked message is not in this session. These are its latest.</p>}
      <Scroller
        element={scroller}
        jump={frame.jump}
        reachesEnd={!hasLater(frame)}
        onEdge={shift}
        onBottom={setAtBottom}
      >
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
          (!branch || isActive) && <Runs sessionId={sessionId} live={live} />
        )}
      </Scroller>
      <output class="following">
        {isGrowing && (!atBottom || hasLater(frame)) && (
          <button type="button" onClick={toEnd}>
            Stopped following. Go to the latest ↓
          </button>
        )}
      </output>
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

/** Whether the newest message has changed since the transcript was opened. */
function useHasGrown(frame: Frame | undefined): boolean {
  const ends = useRef(new Set<string>()).current
  if (frame && (frame.range.from === 'end' || !frame.range.cursor)) {
    const newest = frame.range.messages.at(-1)
    if (ends.size < 2) ends.add(`${newest?.id} ${newest?.parts.length}`)
  }
  return ends.size > 1
}

const FAILURES: Record<string, string> = {
  failed: 'failed',
  cancelled: 'was cancelled',
  interrupted: 'was interrupted',
}

/** The answers being written, or how the last run went wrong. */
function Runs({ sessionId, live }: { sessionId: string; live: LiveSession }): VNode {
  const last = useLoaded(sessionId, () => journal.runs({ sessionId, limit: 1 }), live.revision).value?.items[0]
  const failure = last && FAILURES[last.status]
  return (
    <>
      {failure && (
        <p class="divider warn">
          <span>
            The last run {failure} {last.endedAt && <Ago time={last.endedAt} />}
            {last.error && `: ${last.error}`}
          </span>
        </p>
      )}
      {Object.entries(live.drafts).map(([stream, { text, phase }]) => (
        <article key={stream} class="message assistant draft" aria-busy="true">
          <header class="remark">
            <b>Assistant</b>
            <span class="badge good">{phase ?? 'running'}</span>
          </header>
          <Markdown text={legible(text)} isDraft />
        </article>
      ))}
    </>
  )
}
