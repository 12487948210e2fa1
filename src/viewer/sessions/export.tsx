import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { ExportOptions } from '../../index.js'
import { journal } from '../api/journal.js'
import { Failure } from '../controls/notices.js'
import { size } from '../wording.js'

const FORMATS: [ExportOptions['format'], string][] = [
  ['markdown', 'Markdown'],
  ['html', 'HTML page'],
  ['json', 'JSON'],
  ['jsonl', 'JSON Lines, for another journal'],
]

/** The browser keeps the choice, since a box that clears itself lets secrets out. */
const MASK_KEY = 'session-journal.mask-secrets'

export function ExportMenu({ of: { underWay, start } }: { of: SessionExport }): VNode {
  const [redact, setRedact] = useState(localStorage.getItem(MASK_KEY) === 'true')

  function toggle(): void {
    setRedact(!redact)
    localStorage.setItem(MASK_KEY, String(!redact))
  }

  // Unlike `disabled`, `aria-disabled` lets the button keep the focus.
  return (
    <>
      <button type="button" popovertarget={underWay ? undefined : 'export'} aria-disabled={!!underWay}>
        Export
      </button>
      <div id="export" popover="auto">
        <label class="switch">
          <input type="checkbox" checked={redact} onChange={toggle} />
          Mask secrets
        </label>
        {FORMATS.map(([format, label]) => (
          <button
            key={format}
            type="button"
            class="quiet"
            popovertarget="export"
            onClick={() => start({ format, redact })}
          >
            {label}
          </button>
        ))}
      </div>
    </>
  )
}

export function ExportProgress({ of: { underWay, error } }: { of: SessionExport }): VNode | null {
  if (error) return <Failure error={error} />
  if (!underWay) return null
  return (
    <div class="exporting remark">
      <progress aria-label="Exporting" />
      <span>Exporting: {size(underWay.bytes)} so far</span>
      <button type="button" onClick={underWay.stop}>
        Stop
      </button>
    </div>
  )
}

interface SessionExport {
  underWay?: { bytes: number; stop(): void }
  error?: Error
  start(options: ExportOptions): void
}

export function useExport(sessionId: string): SessionExport {
  const [state, setState] = useState<Omit<SessionExport, 'start'>>({})

  async function start(options: ExportOptions): Promise<void> {
    const stopping = new AbortController()
    const report = (bytes: number): void => setState({ underWay: { bytes, stop: () => stopping.abort() } })
    report(0)
    try {
      save(await receive(await journal.export(sessionId, options, stopping.signal), report))
      setState({})
    } catch (error) {
      setState(stopping.signal.aborted ? {} : { error: error as Error })
    }
  }

  return { ...state, start }
}

async function receive(response: Response, report: (bytes: number) => void): Promise<File> {
  const [, name = 'session'] = /filename\*=UTF-8''(.+)/.exec(response.headers.get('Content-Disposition') ?? '') ?? []
  const reader = response.body?.getReader()
  const chunks: BlobPart[] = []
  let bytes = 0
  try {
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      chunks.push(chunk.value)
      bytes += chunk.value.length
      report(bytes)
    }
  } catch (cause) {
    throw new Error('The export broke off, so no file was saved. Export again.', { cause })
  }
  return new File(chunks, decodeURIComponent(name), { type: response.headers.get('Content-Type') ?? '' })
}

const KEEP_MS = 60_000

function save(file: File): void {
  const link = document.createElement('a')
  link.href = URL.createObjectURL(file)
  link.download = file.name
  link.click()
  // Nothing tells when the browser has finished reading it.
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS)
}
