import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { ExportOptions } from '../../index.js'

const FORMATS: [ExportOptions['format'], string][] = [
  ['markdown', 'Markdown'],
  ['html', 'HTML page'],
  ['json', 'JSON'],
  ['jsonl', 'JSON Lines, for another journal'],
]

export function ExportMenu({ onChoose }: { onChoose: (options: ExportOptions) => void }): VNode {
  const [redact, setRedact] = useState(false)
  return (
    <>
      <button type="button" popovertarget="export">
        Export
      </button>
      <div id="export" popover="auto">
        <label class="switch">
          <input type="checkbox" checked={redact} onChange={() => setRedact(!redact)} />
          Mask secrets
        </label>
        {FORMATS.map(([format, label]) => (
          <button
            key={format}
            type="button"
            class="quiet"
            popovertarget="export"
            onClick={() => onChoose({ format, redact })}
          >
            {label}
          </button>
        ))}
      </div>
    </>
  )
}
