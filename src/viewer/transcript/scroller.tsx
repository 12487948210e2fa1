import { Component, type ComponentChildren, type RefObject, type VNode } from 'preact'
import { isTyping } from '../navigation/keys.js'
import { keepFocus, tabIntoView } from './focus.js'
import type { Jump } from './frame.js'

const BOTTOM_PX = 40
const EDGE_PX = 400

interface ScrollerProps {
  element: RefObject<HTMLElement | null>
  jump: Jump
  /** The newest message is among the children. */
  reachesEnd: boolean
  onEdge: (direction: -1 | 1) => void
  /** Whether the end is in view, whenever that may have changed. */
  onBottom: (atBottom: boolean) => void
  children: ComponentChildren
}

interface Snapshot {
  atBottom: boolean
  inView: { row: Element; bottom: number }[]
}

export const isAtBottom = (element: HTMLElement | null): boolean => pixelsBelow(element) < BOTTOM_PX

const pixelsBelow = (element: HTMLElement | null): number =>
  element ? element.scrollHeight - element.scrollTop - element.clientHeight : 0

/** Each message's edges, from the top of the view. A tool's result is left out, since it may move to its call. */
function rowsIn(element: HTMLElement | null): { id: string; top: number; bottom: number }[] {
  if (!element) return []
  const origin = element.getBoundingClientRect().top
  return [...element.querySelectorAll<HTMLElement>('article[data-id]:not(.tool)')].map((row) => {
    const { top, bottom } = row.getBoundingClientRect()
    return { id: row.dataset.id ?? '', top: top - origin, bottom: bottom - origin }
  })
}

/** The jump that leads back to what is in view. */
export function placeIn(element: HTMLElement | null, reachesEnd: boolean): Jump | undefined {
  if (reachesEnd && isAtBottom(element)) return { to: 'end' }
  const rows = rowsIn(element)
  const row = rows.find(({ bottom }) => bottom > 0) ?? rows.at(-1)
  return row && { to: 'place', id: row.id, top: row.top }
}

/** Keeps what the reader looks at in place while messages come and go. Only a class can measure before an update. */
export class Scroller extends Component<ScrollerProps> {
  readonly #resizes = new ResizeObserver(() => this.#onResize())
  #lastTop = 0
  #lastHeight = 0
  #releaseFocus?: () => void

  override componentDidMount(): void {
    const element = this.props.element.current as HTMLElement
    this.#lastHeight = element.clientHeight
    this.#resizes.observe(element)
    // A fold that opens moves the end away, and nothing scrolls.
    this.#resizes.observe(element.firstElementChild as Element)
    this.#releaseFocus = keepFocus(element)
    this.#jump()
  }

  override componentWillUnmount(): void {
    this.#resizes.disconnect()
    this.#releaseFocus?.()
  }

  override getSnapshotBeforeUpdate(): Snapshot {
    const rows = [...(this.props.element.current?.querySelectorAll('article') ?? [])]
    const places = rows.map((row) => ({ row, bottom: row.getBoundingClientRect().bottom }))
    return { atBottom: isAtBottom(this.props.element.current), inView: places.filter(({ bottom }) => bottom > 0) }
  }

  override componentDidUpdate(before: ScrollerProps, _state: unknown, { atBottom, inView }: Snapshot): void {
    const anchor = inView.find(({ row }) => row.isConnected)
    if (before.jump !== this.props.jump) this.#jump()
    else if (atBottom && before.reachesEnd && this.props.reachesEnd) this.#scrollBy(Number.POSITIVE_INFINITY)
    else if (anchor) this.#scrollBy(anchor.row.getBoundingClientRect().bottom - anchor.bottom)
  }

  #jump(): void {
    const { jump } = this.props
    const { to } = jump
    const linked = to === 'message' ? this.props.element.current?.querySelector('.linked') : undefined
    linked?.scrollIntoView()
    linked?.querySelector('mark')?.scrollIntoView({ block: 'nearest' })
    this.#scrollBy({ start: Number.NEGATIVE_INFINITY, end: Number.POSITIVE_INFINITY, message: 0, place: 0 }[to])
    if (jump.to === 'place') {
      const row = rowsIn(this.props.element.current).find(({ id }) => id === jump.id)
      this.#scrollBy(row ? row.top - jump.top : 0)
    }
    // So that the arrow keys scroll it.
    if (!isTyping()) this.props.element.current?.focus({ preventScroll: true })
  }

  #scrollBy(pixels: number): void {
    const element = this.props.element.current
    if (!element) return
    if (pixels !== 0) element.scrollTop = Math.max(0, Math.min(element.scrollTop + pixels, element.scrollHeight))
    this.#lastTop = element.scrollTop
  }

  /** A header that grows, as when a subagent starts, must not end the following. */
  #onResize(): void {
    const height = this.props.element.current?.clientHeight ?? 0
    const lost = this.#lastHeight - height
    if (lost > 0 && pixelsBelow(this.props.element.current) - lost < BOTTOM_PX) this.#scrollBy(lost)
    this.#lastHeight = height
    this.props.onBottom(isAtBottom(this.props.element.current))
  }

  #onScroll({ scrollTop }: HTMLElement): void {
    if (scrollTop < this.#lastTop && scrollTop < EDGE_PX) this.props.onEdge(-1)
    if (scrollTop > this.#lastTop && pixelsBelow(this.props.element.current) < EDGE_PX) this.props.onEdge(1)
    this.#lastTop = scrollTop
    this.props.onBottom(isAtBottom(this.props.element.current))
  }

  override render(): VNode {
    return (
      <section
        class="scroller"
        aria-label="Transcript"
        tabIndex={-1}
        ref={this.props.element}
        onKeyDown={(event) => tabIntoView(event, event.currentTarget)}
        onScroll={(event) => this.#onScroll(event.currentTarget)}
      >
        <div class="messages">{this.props.children}</div>
      </section>
    )
  }
}
