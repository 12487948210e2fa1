/** The result, or `undefined` if the work throws. Only for work whose failure needs no report. */
export function orNothing<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
