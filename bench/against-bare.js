import { interleave } from './interleave.js'
import { bare } from './stores/bare.js'
import { journal } from './stores/journal.js'

/** The journal's speed as a share of the bare database's, on a workload that handles `amount` of `unit`. */
export async function againstBare(workload, amount, unit, stores = { journal, bare }, rounds = undefined) {
  const { ms, timeRatio } = await interleave(stores, workload, rounds)
  const rate = (name) => Math.round((amount * 1000) / ms(name)).toLocaleString('en-US')
  return { value: timeRatio('bare', 'journal'), detail: `${rate('journal')} against ${rate('bare')} ${unit}/s` }
}
