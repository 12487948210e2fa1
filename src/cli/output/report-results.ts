import type { SessionResult } from '../change-sessions.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import type { Output } from './output.js'

/** Prints a result for each session, and gives the exit code that they call for. */
export async function reportResults<Result extends SessionResult>(
  output: Output,
  results: Result[],
  describe: (result: Result) => string,
): Promise<ExitCode> {
  if (output.json) await output.document(results)
  else for (const result of results) await (result.error ? output.error(result.error) : output.line(describe(result)))
  return results.some(({ error }) => error) ? EXIT.failed : EXIT.done
}
