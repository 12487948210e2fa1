const CONTROLS = ':is(a[href], button, summary):not([tabindex="-1"], :disabled)'

/**
 * A browser tabs on from what has the focus, which may be the scroller itself or a control that is pages away. This
 * goes on from what the reader sees.
 */
export function tabIntoView(event: KeyboardEvent, scroller: HTMLElement): void {
  if (event.key !== 'Tab' || event.ctrlKey || event.metaKey || event.altKey) return
  const view = scroller.getBoundingClientRect()
  const isInView = (element: Element): boolean => {
    const { top, bottom } = element.getBoundingClientRect()
    return bottom > view.top && top < view.bottom
  }
  if (event.target === scroller ? event.shiftKey : isInView(event.target as Element)) return

  const linked = scroller.querySelector('.linked')
  const from = Math.max(view.top, linked && isInView(linked) ? linked.getBoundingClientRect().top : 0)
  const controls = [...(scroller.parentElement?.querySelectorAll<HTMLElement>(CONTROLS) ?? [])]
  const next = event.shiftKey
    ? controls.findLast((one) => scroller.contains(one) && one.getBoundingClientRect().top < view.bottom)
    : controls.find((one) => one.getBoundingClientRect().bottom > from)
  if (!next) return
  event.preventDefault()
  next.focus()
}

/** A control that is moved or removed drops the focus to the top of the page. This catches it, and gives the way to stop. */
export function keepFocus(scroller: HTMLElement): () => void {
  let focused: HTMLElement | undefined
  const note = (): void => {
    focused = scroller.contains(document.activeElement) ? (document.activeElement as HTMLElement) : undefined
  }
  scroller.addEventListener('focusin', note)
  // Later, since some browsers also send this for a removal.
  scroller.addEventListener('focusout', () => setTimeout(note))
  const observer = new MutationObserver(() => {
    if (!focused || document.activeElement !== document.body) return
    const heir = focused.isConnected ? focused : scroller
    heir.focus({ preventScroll: true })
  })
  observer.observe(scroller, { childList: true, subtree: true })
  return () => observer.disconnect()
}
