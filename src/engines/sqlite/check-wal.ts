import { corrupt } from './sqlite-error.js'
import { mayBeTorn, WalFile, type WalFrame, type WalLayout } from './wal-file.js'

interface Loss {
  salt: bigint
  /** The part at which SQLite would stop reading. */
  part: string
}

/** SQLite ignores a WAL from its first bad byte on, and later deletes it. Refuses one where that would cost a synced commit. */
export function checkWal(path: string): void {
  const look = (): Loss | undefined => WalFile.use(`${path}-wal`, findLoss)
  // A live writer can overtake the reading. But it writes in order, so what is still bad at a second look is damaged.
  for (let loss = look(); loss; ) {
    const again = look()
    if (again?.salt === loss.salt && again.part === loss.part) {
      throw corrupt(path, `${loss.part} of its WAL is damaged, and opening it would lose the commits behind that`)
    }
    loss = again
  }
}

function findLoss(wal: WalFile): Loss | undefined {
  return wal.header ? lossBehindFrame(wal, wal.header) : lossBehindHeader(wal)
}

/** The header is synced before any frame is written, so no power cut leaves a commit without one. */
function lossBehindHeader(wal: WalFile): Loss | undefined {
  const layout = wal.guessLayout()
  if (!layout) return undefined
  for (const frame of wal.frames(layout)) {
    if (isSound(frame, layout) && frame.endsCommit) return { salt: layout.salt, part: 'the header' }
  }
  return undefined
}

/** A power cut can tear only the last commit: the next one begins after the sync. */
function lossBehindFrame(wal: WalFile, layout: WalLayout): Loss | undefined {
  let firstBad: number | undefined
  let followsCommit = false
  for (const frame of wal.frames(layout)) {
    if (!isSound(frame, layout)) firstBad ??= frame.index
    else if (followsCommit && firstBad !== undefined) return { salt: layout.salt, part: `frame ${firstBad + 1}` }
    followsCommit = frame.endsCommit && (frame.verifies || !mayBeTorn(frame.offset))
  }
  return undefined
}

function isSound({ verifies, salt }: WalFrame, layout: WalLayout): boolean {
  return verifies && salt === layout.salt
}
