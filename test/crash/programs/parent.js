import { readFileSync, writeSync } from 'node:fs'

export const { openJournal } = await import(process.argv[2])

/** Unbuffered, so that a kill cannot take back what was reported. */
export function report(kind, details) {
  writeSync(1, `${JSON.stringify({ kind, ...details })}\n`)
}

export function receiveJob() {
  report('ready')
  return JSON.parse(readFileSync(0, 'utf8'))
}
