import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { scratch } from '../scratch.js'
import { transcriptsIn } from './transcripts.js'

/** Copies a Claude Code folder's JSONL files, so that a live agent cannot change them between rounds. */
export function recordedTranscripts(folder) {
  const root = scratch()
  const paths = readdirSync(folder, { recursive: true }).filter((path) => path.endsWith('.jsonl'))
  for (const path of paths) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), readFileSync(join(folder, path)))
  }
  return transcriptsIn(root, paths, 'recorded')
}
