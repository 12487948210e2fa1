import { lostRanges } from '../../../log/lost-ranges.js'
import { type Check, run, unsafe } from '../finding.js'

export const recoveredGaps: Check = async function* ({ log }) {
  for (const { from, to, sessions } of await lostRanges(log.db)) {
    const whose = sessions.length > 0 ? `, some of them of ${sessions.join(', ')}` : ''
    const problem = `A recovery found no copy of the events at positions ${from} to ${to}${whose}.`
    const advice = `If one turns up, name it too in a replay. ${run('replay', log.engine.location, '--to', 'merged.db')}`
    yield unsafe(
      'lost_events',
      { position: from, sessionId: sessions.length === 1 ? sessions[0] : undefined },
      `${problem} ${advice}`,
    )
  }
}
