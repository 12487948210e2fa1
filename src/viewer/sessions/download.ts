import type { ExportOptions } from '../../index.js'
import { journal } from '../api/journal.js'

const KEEP_MS = 60_000

export async function download(sessionId: string, options: ExportOptions): Promise<void> {
  const link = document.createElement('a')
  link.href = URL.createObjectURL(await journal.export(sessionId, options))
  link.download = `${sessionId}.${options.format === 'markdown' ? 'md' : options.format}`
  link.click()
  // Nothing tells when the browser has finished reading it.
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS)
}
