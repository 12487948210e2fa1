import { posix } from 'node:path'
import { digestOf } from '../../model/ids.js'
import type { Claim, Layout } from './layout.js'
import { maySaveTranscript } from './saved-file.js'

/** The digest keeps two files of one name apart. */
function idFromPath(path: string): string {
  return `${posix.parse(path).name.replace(/\p{Cc}/gu, '_')}-${digestOf(path).slice(0, 8)}`
}

/** A file of records in any known format that names no session. */
export const looseFileLayout: Layout = {
  considers: maySaveTranscript,

  claim(file): Claim | undefined {
    const format = file.format()
    return format === undefined
      ? undefined
      : { sessionId: idFromPath(file.savedPath), format, mode: 'lines', byPath: true }
  },
}
