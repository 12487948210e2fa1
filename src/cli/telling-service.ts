import type { Journal } from '../index.js'
import { messageOf } from '../model/journal-error.js'
import { lastingName } from '../service/this-program.js'
import type { Invocation } from './invocation.js'

/** Adds or removes a remote or a sink, and then has an installed service follow, since it keeps its own credentials. */
export async function tellingService<T>(
  { output, target }: Invocation,
  journal: Journal,
  change: () => Promise<T>,
): Promise<T> {
  const before = await journal.connections()
  const result = await change()
  try {
    const { changeConnections } = await import('../service/service.js')
    if (await changeConnections(lastingName(target), target, before, await journal.connections()))
      output.status('The service now has the variables that this journal needs, in its private launcher.')
  } catch (error) {
    output.warn(`The service was not updated (${messageOf(error)}). Run: session-journal service install`)
  }
  return result
}
