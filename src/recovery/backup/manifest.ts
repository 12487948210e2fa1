import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { digestOf } from '../../model/ids.js'
import { JournalError } from '../../model/journal-error.js'
import { asObject, tryParse } from '../../model/json.js'
import { currentStamp, writeFileSafely } from '../../sources/write-file.js'
import type { Heads } from '../event-source.js'
import { type Segment, segmentRange } from './segment.js'

export const MANIFEST = 'manifest.json'
const FORMAT = 1

export interface Manifest {
  journalId: string
  /** The last event's, and its hash. */
  position: number
  hash: string | null
  updatedAt: string
  segments: Segment[]
  heads: Heads
}

/** `undefined` if there is none, or it is damaged. */
export function readManifest(folder: string): Manifest | undefined {
  const path = join(folder, MANIFEST)
  if (!existsSync(path)) return undefined
  const { format, checksum, ...manifest } = asObject(tryParse(readFileSync(path, 'utf8')))
  if (checksum !== digestOf(JSON.stringify({ format, ...manifest }))) return undefined
  if (format === FORMAT) return manifest as unknown as Manifest
  throw new JournalError('journal_too_new', `The backup at ${folder} has format ${format}. Upgrade session-journal.`)
}

/** This is the commit of a backup: until it is in place, the segments that it names are not needed. */
export async function writeManifest(folder: string, manifest: Manifest): Promise<void> {
  const path = join(folder, MANIFEST)
  const content = { format: FORMAT, ...manifest }
  await writeWhole(
    path,
    Buffer.from(`${JSON.stringify({ ...content, checksum: digestOf(JSON.stringify(content)) })}\n`),
  )
}

export async function writeWhole(path: string, content: Buffer): Promise<void> {
  if (await writeFileSafely(path, [content], currentStamp(path))) return
  throw new JournalError('journal_busy', `Something else is writing ${path}. Stop it, and back up again.`)
}

/** In the order of their first positions, whether or not the manifest names them. */
export function segmentFiles(folder: string): { file: string; first: number; last: number }[] {
  const files = readdirSync(folder).flatMap((file) => {
    const range = segmentRange(file)
    return range ? [{ file, ...range }] : []
  })
  return files.sort((a, b) => a.first - b.first)
}
