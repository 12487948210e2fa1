const CONTROLS = 'a, button, input, label, select, summary'

function controlAt({ target }: MouseEvent): Element | null {
  const control = target instanceof Element ? target.closest(CONTROLS) : null
  return control instanceof HTMLLabelElement ? control.control : control
}

/** An element that stays but says something else, as Archive and Unarchive do, is another control. */
const purposeOf = (control: Element | null): string => `${control?.getAttribute('href')} ${control?.textContent}`

/** Keeps the later clicks of a double click from a control that has taken the place of what the first one hit. */
export function guardDoubleClicks(): void {
  let first: { control: Element | null; purpose: string } | undefined

  function guard(event: MouseEvent): void {
    const control = controlAt(event)
    if (event.type === 'mousedown' && event.detail === 1) first = { control, purpose: purposeOf(control) }
    if (event.detail < 2 || !control || !first) return
    if (control === first.control && purposeOf(control) === first.purpose) return
    event.preventDefault()
    event.stopPropagation()
  }

  addEventListener('mousedown', guard, { capture: true })
  addEventListener('click', guard, { capture: true })
}
