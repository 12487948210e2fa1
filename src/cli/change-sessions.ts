import type { Session } from '../index.js'
import { toJournalError } from '../model/journal-error.js'
import { type DoneOrFailed, EXIT } from './command.js'
import type { Invocation } from './invocation.js'
import type { Output } from './output/output.js'

/** What became of one session, in the form that `prune` gives too. */
export interface SessionResult {
  /** The whole id, or the text as it was given if that names no session. */
  id: string
  done: boolean
  error?: { code: string; message: string }
}

/** One that is done has the fields of `Detail`. */
export type SessionResults<Detail> = (SessionResult & Partial<Detail>)[]

/** Changes each session in turn. One that fails does not stop the others. */
export async function changeSessions<Detail extends object>(
  invocation: Invocation,
  ids: string[],
  change: (session: Session) => Promise<Detail>,
): Promise<SessionResults<Detail>> {
  const journal = await invocation.openToChange()
  const results: SessionResult[] = []
  for (const given of ids) {
    let session: Session | undefined
    try {
      session = await journal.resolve(given)
      results.push({ id: session.id, done: true, ...(await change(session)) })
    } catch (error) {
      const { code, message } = toJournalError(error)
      results.push({ id: session?.id ?? given, done: false, error: { code, message } })
    }
  }
  return results as SessionResults<Detail>
}

/** Prints a result for each session, and gives the exit code that they call for. */
export async function reportResults<Result extends SessionResult>(
  output: Output<NoInfer<Result>[]>,
  results: Result[],
  describe: (result: Result) => string,
): Promise<DoneOrFailed> {
  if (output.json) await output.document(results)
  else for (const result of results) await (result.error ? output.error(result.error) : output.line(describe(result)))
  return results.some(({ error }) => error) ? EXIT.failed : EXIT.done
}
