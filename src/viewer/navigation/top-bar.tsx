import type { VNode } from 'preact'
import { useRef } from 'preact/hooks'
import type { Address } from './address.js'
import { Shortcuts } from './shortcuts.js'
import { switchTheme } from './theme.js'
import { useKeys } from './use-keys.js'

const PAGES = Object.entries({ sessions: 'Sessions', usage: 'Usage', events: 'Events', health: 'Health' })

export function TopBar({ address }: { address: Address }): VNode {
  const help = useRef<HTMLDivElement>(null)
  useKeys({
    ...Object.fromEntries(PAGES.map(([page], index) => [index + 1, () => location.assign(`#/${page}`)])),
    t: switchTheme,
    '?': () => help.current?.togglePopover(),
  })
  return (
    <header class="top-bar">
      <span class="brand">Session journal</span>
      <nav class="tabs" aria-label="Pages">
        {PAGES.map(([page, label]) => (
          <a key={page} href={`#/${page}`} aria-current={page === address.page && 'page'}>
            {label}
          </a>
        ))}
      </nav>
      <button type="button" class="quiet wide-only" popovertarget="help" aria-label="Keyboard shortcuts">
        ?
      </button>
      <button type="button" class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
        ◐
      </button>
      <div id="help" popover="auto" ref={help}>
        <Shortcuts />
      </div>
    </header>
  )
}
