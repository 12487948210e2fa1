import { JournalError } from '../../src/index.js'

export const say = (id, content = id) => ({ id, role: 'user', content })

export const texts = async (session, options?) => (await session.transcript(options)).items.map(({ text }) => text)

export const states = async (session) =>
  (await session.transcript({ includeRewound: true })).items.map(({ text, state }) => `${text}:${state}`)

/** The code that a call fails with, or `undefined`. Any failure that is not a JournalError fails the test. */
export const code = (promise) =>
  promise.then(
    () => undefined,
    (error) => (error instanceof JournalError ? error.code : Promise.reject(error)),
  )
