import type { RecoveryReport } from '../../index.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import type { Output } from './output.js'
import { count, plural } from './wording.js'

const RANGES_SHOWN = 20

export async function reportRecovery(output: Output, report: RecoveryReport): Promise<ExitCode> {
  const { events, sessions, lost, tailUnknown, warnings } = report
  for (const warning of warnings) output.warn(warning)
  if (output.json) await output.document(report)
  else {
    await output.line(`Recovered ${plural(events, 'event')} and ${plural(sessions, 'session')}.`)
    for (const { from, to, sessions } of lost.slice(0, RANGES_SHOWN)) {
      const positions = from === to ? `position ${count(from)}` : `positions ${count(from)} to ${count(to)}`
      await output.line(`Lost: ${positions}${sessions.length > 0 ? `, of ${sessions.join(', ')}` : ''}`)
    }
    if (lost.length > RANGES_SHOWN)
      await output.line(
        `Lost: ${plural(lost.length - RANGES_SHOWN, 'more range')}. An audit of the new journal lists them all.`,
      )
    if (tailUnknown) await output.line('It cannot be known whether there were later events.')
    else if (lost.length === 0) await output.line('Nothing that the inputs know of is lost.')
  }
  // Hermes' rows have no positions, so there only the warnings tell of a loss.
  return lost.length > 0 || (tailUnknown && warnings.length > 0) ? EXIT.needsPerson : EXIT.done
}
