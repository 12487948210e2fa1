import { findWatermark } from '../../projections/watermarks.js'
import { lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { LAST_REPLACEMENT } from '../log/replacements.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { MIB } from '../model/limits.js'
import type { WorkOptions } from '../model/progress.js'
import { backupsWith, filesAndSinksOf, type PurgeResult } from '../sessions/lifecycle/purge.js'
import type { Ingestion } from '../sources/stores/store-kind.js'
import { applyMasks, finishErasures } from './apply-masks.js'
import { type MaskedFiles, maskFiles } from './mask-files.js'
import { findOccurrences, type Unmasked } from './occurrences.js'

export type { Unmasked }

export interface EraseOptions extends WorkOptions {
  /** Masked wherever it is stored, also escaped, split or compressed. */
  text?: string
  /** Of secrets that `secrets` lists. */
  fingerprints?: readonly string[]
  /** Masks the agents' own files too, where that does them no harm. */
  files?: boolean
  /** Without it, nothing is changed, and the result says what would be. */
  yes?: boolean
}

export interface EraseResult {
  /** How many occurrences were masked. */
  count: number
  /** The ids of the sessions that had them. */
  sessions: string[]
  /** Where copies of the text may still be. */
  remaining: Omit<PurgeResult['remaining'], 'forks'>
  /** With `files`, the paths of the agents' files that were masked. */
  maskedFiles?: string[]
  /** Compressed side files that the journal loses whole, by their paths below the synced folder. */
  blanked?: string[]
  /** The text is still in the journal, where nothing can be masked. Absent if there is no such place. */
  unmasked?: Unmasked[]
  /** The text can no longer be read, but its bytes are on disk until the next vacuum. */
  pending?: true
}

const MOST_TEXT_BYTES = MIB / 4
/** A fork or a sync that is under way can copy the text while it is being masked, so the log's tail is searched again. */
const MOST_ROUNDS = 5

export async function erase(log: Log, ingestion: Ingestion, options: EraseOptions): Promise<EraseResult> {
  checkOptions(options, { ...WORK_RULES, text: is.text, fingerprints: is.texts, files: is.boolean, yes: is.boolean })
  const { text, fingerprints = [], yes, onProgress } = options
  if (text === undefined && fingerprints.length === 0)
    throw invalidInput('Say what to erase: a text, or the fingerprints of secrets.')
  if (text !== undefined) checkText(text)
  if (yes) log.checkWritable()

  return log.task(options.signal, async (signal) => {
    const texts = text === undefined ? [] : [text]
    if (fingerprints.length > 0) {
      const { textsOfSecrets } = await import('./secrets.js')
      texts.push(...(await textsOfSecrets(log, fingerprints, { signal, onProgress })))
    }
    const sessions = new Set<string>()
    let [count, searched] = [0, await lastPosition(log.db)]
    let found = await findOccurrences(log, texts, { signal, onProgress })
    const { unmasked, blanked } = found
    const from = found.masks[0]?.position
    let outcome = { done: true, last: searched + 1 }
    // An earlier erasure may have masked the text, and left its bytes on disk.
    if (yes && from === undefined) outcome.done = await finishErasures(log, signal)
    let inFiles: MaskedFiles | undefined
    for (let round = 1; found.masks.length > 0 || (round === 1 && options.files); round++) {
      count += found.count
      for (const id of found.sessions) sessions.add(id)
      const masks = found.masks.map((mask) => ({ everywhere: true as const, ...mask }))
      if (yes && masks.length > 0) outcome = await applyMasks(log, masks, signal)
      // After the journal: a sync in between would take a masked file for a rewritten one.
      if (options.files) {
        const unmaskable = new Set(unmasked.map(({ sessionId }) => sessionId))
        inFiles ??= await maskFiles(ingestion, { texts, sessions, unmaskable, yes: yes === true, signal })
      }
      if (!yes || round === MOST_ROUNDS) break
      const grownAfter = searched
      searched = await lastPosition(log.db)
      found = await findOccurrences(log, texts, { signal, grownAfter })
    }

    const { files: theirs, sinks } = await filesAndSinksOf(log, sessions)
    const files = inFiles ? [...theirs.filter((path) => !inFiles.seen.has(path)), ...inFiles.left] : theirs
    // An earlier erasure, or the boot after a kill, may have masked this text already, and a backup can be behind that too.
    const replaced = (await findWatermark(log.db, '', LAST_REPLACEMENT))?.position ?? 0
    const before = from === undefined ? replaced : Math.max(replaced, outcome.last)
    const backups = await backupsWith(log.db, { from: from ?? searched, before })
    // An id or a path can have the text too.
    const hide = (name: string): string =>
      texts.reduce((shown, one) => shown.replaceAll(one, '*'.repeat(one.length)), name)
    return defined({
      count,
      sessions: [...sessions].sort().map(hide),
      remaining: { files: files.map(hide), sinks: sinks.map(hide), backups: backups.map(hide) },
      maskedFiles: inFiles?.masked.map(hide),
      blanked: blanked.length > 0 ? blanked.map(hide) : undefined,
      unmasked:
        unmasked.length > 0
          ? unmasked.map((place) => defined({ ...place, sessionId: place.sessionId && hide(place.sessionId) }))
          : undefined,
      pending: outcome.done ? undefined : true,
    })
  })
}

function checkText(text: string): void {
  if (!text.isWellFormed()) throw invalidInput('The text must be well-formed Unicode.')
  if (/^[*\s]+$/.test(text)) throw invalidInput('The text has only spaces and the mask, so there is nothing to erase.')
  if (Buffer.byteLength(text) > MOST_TEXT_BYTES)
    throw invalidInput(`The text is over ${MOST_TEXT_BYTES} bytes. Erase it in parts, or erase its messages.`)
}
