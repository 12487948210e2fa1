import { withoutGzip } from '../layouts/hermes.js'
import { sessionOfPath, withSlashes } from '../layouts/layouts.js'
import type { DocumentKind } from './document-kind.js'
import { hermesDatabase } from './hermes-database.js'
import { gatewayIndex, gatewaySession, gatewayTranscript } from './hermes-gateway.js'
import { webuiBackup, webuiIndex, webuiSession, webuiTombstones, webuiTurns } from './hermes-webui.js'

/** The first to recognise a file has it. Files are synced in this order too: a session's fullest store comes first. */
export const KINDS: readonly DocumentKind[] = [
  hermesDatabase,
  gatewaySession,
  webuiSession,
  gatewayTranscript,
  webuiBackup,
  webuiTurns,
  gatewayIndex,
  webuiIndex,
  webuiTombstones,
]

export function kindsFor(path: string): DocumentKind[] {
  const plain = withoutGzip(withSlashes(path))
  const kinds = KINDS.filter((kind) => kind.considers(plain))
  // Another agent's side file is no document, whatever its name.
  return kinds.length > 0 && sessionOfPath(path) !== undefined ? [] : kinds
}

/** By the name of one of its documents. */
export function kindOf(document: string): DocumentKind {
  return KINDS.find(({ name }) => document.startsWith(`${name}/`)) as DocumentKind
}
