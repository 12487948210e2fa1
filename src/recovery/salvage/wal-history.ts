import { mayBeTorn, type WalFile, type WalLayout } from '../../engines/sqlite/wal-file.js'

/** How far the commit that wrote a page is known to have come. A higher one is surer. */
export const STANDING = {
  /** No commit mark follows the page. */
  open: 0,
  /** A mark follows, but the commit is damaged and none began behind it: a power cut may have torn it. */
  marked: 1,
  committed: 2,
} as const
export type Standing = (typeof STANDING)[keyof typeof STANDING]

export interface Frame {
  index: number
  offset: number
  pageNumber: number
  /** Frames with the same salt are of one pass over the WAL. */
  salt: bigint
  verifies: boolean
  endsCommit: boolean
  standing: Standing
  /** The index of the last frame of its commit. */
  lastOfCommit: number
}

export interface WalHistory {
  frames: Frame[]
  /** So many frames, from the first, make up the database as it is now. */
  liveFrames: number
  /** Whether a commit may have been lost behind those. */
  endsInDoubt: boolean
}

/** Sorts a WAL's frames into commits, also past damage, where SQLite would stop. */
export function readWalHistory(wal: WalFile, layout: WalLayout): WalHistory {
  const frames = readFrames(wal, layout)
  const committed = committedFrames(frames)
  const liveFrames = committed.get(layout.salt) ?? 0

  let mark: Frame | undefined
  for (const frame of [...frames].reverse()) {
    const isLive = frame.index < liveFrames
    if (isLive) frame.salt = layout.salt
    if (frame.endsCommit) mark = frame
    if (mark?.salt !== frame.salt) mark = undefined
    frame.lastOfCommit = mark?.index ?? frames.length
    if (frame.index < (committed.get(frame.salt) ?? 0)) frame.standing = STANDING.committed
    else if (mark) frame.standing = STANDING.marked
  }

  const rest = frames.slice(liveFrames)
  const olderSalts = new Set(
    rest.filter(({ verifies, salt }) => verifies && salt !== layout.salt).map(({ salt }) => salt),
  )
  return { frames, liveFrames, endsInDoubt: rest.some(({ salt }) => !olderSalts.has(salt)) }
}

function readFrames(wal: WalFile, layout: WalLayout): Frame[] {
  const frames: Frame[] = []
  let previous = { salt: layout.salt, verifies: true }
  for (const { index, offset, pageNumber, ...read } of wal.frames(layout)) {
    // The first checksum follows from the header's, so without a header the salt is all there is to go by.
    const verifies = read.verifies || (index === 0 && !wal.header && read.salt === layout.salt)
    // No checksum covers the salt, but a frame that follows from a sound one is of the same pass.
    const salt = verifies && previous.verifies ? previous.salt : read.salt
    const endsCommit = read.endsCommit && (verifies || !mayBeTorn(offset))
    previous = { salt, verifies }
    frames.push({ index, offset, pageNumber, salt, verifies, endsCommit, standing: STANDING.open, lastOfCommit: index })
  }
  return frames
}

/** For each salt, the index behind its last commit that is sound throughout, or that another began behind. */
function committedFrames(frames: readonly Frame[]): Map<bigint, number> {
  const committed = new Map<bigint, number>()
  let beginsCommit = true
  let isSound = true
  for (const { index, salt, verifies, endsCommit } of frames) {
    isSound = verifies && (isSound || beginsCommit)
    if (isSound && beginsCommit) committed.set(salt, index)
    if (isSound && endsCommit) committed.set(salt, index + 1)
    beginsCommit = endsCommit
  }
  return committed
}
