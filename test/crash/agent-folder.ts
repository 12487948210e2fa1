import { dirname, join } from 'node:path'
import { transcriptPath, turn, uuid } from '../support/claude-code.js'
import { jsonl, scratch, write } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'

/** Long enough for several slices and commits, and short enough for many files to share one. */
const TURN_COUNTS = [40, 400, 6, 0, 60, 2, 300, 30, 12, 150, 40, 20]

/** A Claude Code folder with subagents, side files and torn last lines, which takes many commits to sync. */
export function agentFolder() {
  const root = scratch()
  const draw = seeded('folder')
  let minutes = 0

  function record(sessionId, n) {
    const timestamp = new Date(Date.UTC(2026, 0, 1, 0, ++minutes)).toISOString()
    return turn(n, `${draw(0, 1e9)} größer `.repeat(draw(1, 500)), {
      sessionId,
      timestamp,
      requestId: `req_${minutes}`,
    })
  }
  const conversation = (sessionId, length) => jsonl(Array.from({ length }, (_, index) => record(sessionId, index + 1)))

  for (const [index, length] of TURN_COUNTS.entries()) {
    const sessionId = uuid(index)
    const path = write(
      transcriptPath(root, sessionId),
      conversation(sessionId, length) + (index % 4 ? '' : '{"type":"us'),
    )
    if (index % 3 !== 1) continue
    const beside = join(dirname(path), sessionId)
    write(join(beside, 'subagents', 'agent-a1.jsonl'), conversation(sessionId, 10))
    write(join(beside, 'subagents', 'agent-a1.meta.json'), '{"agentType":"Explore"}')
    write(join(beside, 'tool-results', 'output.txt'), `output of ${sessionId}\n`.repeat(draw(1, 10_000)))
  }
  return root
}
