import type { Progress } from '../../model/progress.js'
import { bytes, count } from './wording.js'

/** Work that ends sooner shows no bar, which would only flicker. */
const QUIET_MS = 200

export interface ProgressBar {
  update(progress: Progress): void
  stop(): void
}

/** A bar on stderr that leaves no trace, or nothing when stderr is not a terminal. */
export async function createProgressBar(label: string): Promise<ProgressBar | undefined> {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return undefined
  const { SingleBar, Presets } = (await import('cli-progress')).default
  // `linewrap` cuts the line to fit. The default turns the terminal's wrapping off, and a kill would leave it so.
  const options = {
    format: `${label} {bar} {percentage}%  {amount}`,
    barsize: 30,
    clearOnComplete: true,
    linewrap: true,
  }
  const bar = new SingleBar({ ...options, stream: process.stderr }, Presets.shades_classic)
  const showAt = performance.now() + QUIET_MS
  let started = false

  return {
    update({ done, total, unit }: Progress): void {
      if (performance.now() < showAt) return
      const amount =
        unit === 'bytes' ? `${bytes(done)} of ${bytes(total)}` : `${count(done)} of ${count(total)} ${unit}`
      if (!started) bar.start(total, done, { amount })
      started = true
      bar.setTotal(total)
      bar.update(done, { amount })
    },
    stop: (): void => bar.stop(),
  }
}
