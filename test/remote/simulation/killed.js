// Loaded before the command: sets its clock, and kills it some milliseconds after one of its calls on the remote's folder.
import { interfere } from './interfere.js'

const { place, skewMs, calls, delayMs } = JSON.parse(process.env.KILLED)
const { now } = Date

globalThis.Date = class extends Date {
  constructor(...args) {
    super(...(args.length > 0 ? args : [Date.now()]))
  }

  static now = () => now() + skewMs
}

const kill = () => process.kill(process.pid, 'SIGKILL')
let left = calls
interfere(place, async (call) => {
  const result = await call()
  if (left-- !== 0) return result
  if (delayMs === 0) kill()
  setTimeout(kill, delayMs)
  return result
})
