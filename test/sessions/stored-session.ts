import { open } from '../support/engines.js'

/** Each call stores its records in a new journal at `target()`. `written` gives their context in an API's form. */
export function storingIn(target) {
  async function sessionOf(records, options?) {
    const session = (await open(target())).session('s')
    await session.append(records, options)
    return session
  }
  const written = async (as, records, options?) => (await sessionOf(records, options)).context({ as })
  return { sessionOf, written }
}
