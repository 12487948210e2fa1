import type { VNode } from 'preact'

const SHORTCUTS: [keys: string[], meaning: string][] = [
  [['/'], 'Search'],
  [['j', 'k'], 'Next and previous in the list'],
  [['g', 'G'], 'First and latest message'],
  [['r'], 'Rename the session'],
  [['1', '2', '3', '4'], 'Sessions, usage, events, health'],
  [['t'], 'Light or dark'],
  [['?'], 'These shortcuts'],
]

export function Shortcuts(): VNode {
  return (
    <dl class="shortcuts">
      {SHORTCUTS.map(([keys, meaning]) => (
        <div key={meaning}>
          <dt>
            {keys.map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
          </dt>
          <dd>{meaning}</dd>
        </div>
      ))}
    </dl>
  )
}
