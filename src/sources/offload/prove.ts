import type { SourceWatermark } from '../../../projections/sources.js'
import type { Log } from '../../log/log.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { gatewaySession } from '../documents/hermes-gateway.js'
import { contentOf, holdsExactly } from '../file-content.js'
import { faultOfFile } from '../file-fault.js'
import type { FileHistories } from '../file-histories.js'
import { journalFile } from '../journal-file.js'
import type { Family, Member } from './families.js'

export interface Proof {
  log: Log
  histories: FileHistories
  yes: boolean
  signal: AbortSignal
}

/** Keeps a family unless a restore would give each of its files back. Stamps and hashes are not taken at their word. */
export async function proveFamily(proof: Proof, family: Family): Promise<void> {
  for (const file of family.files) {
    throwIfAborted(proof.signal)
    const reason = await disprove(proof, file).catch(faultOfFile)
    if (!reason) continue
    family.obstacle = { reason, path: file.path }
    return
  }
}

async function disprove({ log, histories, yes, signal }: Proof, file: Member): Promise<string | undefined> {
  const { path, location, document } = file
  if (document && !file.source) {
    if (!yes) return undefined
    // A document comes back equal only in content, so its bytes are journaled now.
    const claim = { sessionId: document.sessionId, format: gatewaySession.format, mode: 'bytes' } as const
    file.source = await journalFile(log, location, claim, signal)
  }
  const holds = async (source: SourceWatermark): Promise<boolean> =>
    holdsExactly(path, contentOf(log, await histories.extentsOf(source), signal))
  return file.source && (await holds(file.source)) ? undefined : 'It differs from the journal. Sync it.'
}
