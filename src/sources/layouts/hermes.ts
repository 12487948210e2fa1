import { existsSync } from 'node:fs'
import { posix } from 'node:path'
import type { Claim, Layout } from './layout.js'

const TURN_JOURNAL = /\/_turn_journal\/([^/~]+)(?:~[^/]*)?\.jsonl$/
const DATED_ID = /^\d{8}_\d{6}_[0-9a-f]+$/
const NEIGHBOURS = ['sessions.json', '../state.db']

/** A person may have compressed a copy, which keeps its name before this ending. */
export function withoutGzip(path: string): string {
  return path.replace(/(\.jsonl?)\.gz$/, '$1')
}

/** The session of one of hermes-webui's turn journals. */
export function turnJournalOwner(path: string): string | undefined {
  return TURN_JOURNAL.exec(path)?.[1]
}

/** The session of one of the gateway's older transcripts, if its name or its neighbours say that it is one. */
export function transcriptOwner(path: string): string | undefined {
  const { dir, name, ext } = posix.parse(path)
  if (ext !== '.jsonl' || name.startsWith('request_dump_')) return undefined
  const inGateway = posix.basename(dir) === 'sessions' && NEIGHBOURS.some((file) => existsSync(posix.join(dir, file)))
  return DATED_ID.test(name) || inGateway ? name : undefined
}

/** Keeps the bytes. Their messages are read as documents, since other stores of the session hold them too. */
export const hermesLayout: Layout = {
  considers: (path) => turnJournalOwner(path) !== undefined,

  claim({ path }): Claim | undefined {
    const turns = turnJournalOwner(path)
    const sessionId = turns ?? transcriptOwner(path)
    return sessionId === undefined ? undefined : { sessionId, format: turns ? 'hermes-webui' : 'hermes', mode: 'bytes' }
  },
}
