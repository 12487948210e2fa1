import { describe, expect, test } from 'vitest'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'
import { cutPower } from './cut-power.js'
import { canRecord, record } from './record.js'

const all = (trace, call) => trace.filter((entry) => entry.call === call)
const isFault = ({ call }) => call === 'refused' || call === 'failed-sync'

let undisturbed: object[] | undefined

/** The numbers of the calls of a kind that each step makes when nothing fails. */
async function callsByStep(kind) {
  undisturbed ??= (await record([{}]))[0]
  const steps = {}
  let [current, count] = [[], 0]
  for (const { call, step } of undisturbed) {
    if (call === 'begin') current = steps[step] ??= []
    else if (call === kind) current.push(++count)
  }
  return steps
}

/** Runs the workload under each fault. It must finish, and outlast power cuts while it recovers and at its end. */
async function survive(kind, numbers, afterFailure) {
  const draw = seeded(`${kind} ${afterFailure}`)
  const traces = await record(numbers.map((n) => ({ fault: `${kind} ${n}`, afterFailure })))
  const eventCount = (trace) => all(trace, 'acknowledged').at(-1).hashes.length
  const found = []
  for (const [index, trace] of traces.entries()) {
    expect(eventCount(trace), `events after ${kind} ${numbers[index]}`).toBe(eventCount(undisturbed))
    const fault = trace.findIndex(isFault) + 1
    const closing = trace.findLastIndex(({ call }) => call === 'begin')
    const recovered = trace.findIndex(({ call }, at) => at >= fault && call === 'acknowledged') + 1 || trace.length
    for (const length of [draw(fault, recovered), recovered, closing]) {
      const broken = await cutPower(trace, length, draw)
      if (broken) found.push(`${kind} ${numbers[index]}, cut after ${length} calls: ${broken}`)
    }
  }
  expect(found).toEqual([])
  return traces.flat()
}

/** One call of each step, and two of a purge, whose vacuum writes on another thread. */
async function someCalls(kind, name) {
  const draw = seeded(name)
  const { migration, append, sync, purge, close } = await callsByStep(kind)
  const steps = sized({ quick: [append, purge], soak: [migration, append, sync, purge, purge, close] })
  return steps.map((calls) => calls[draw(0, calls.length - 1)])
}

const codesIn = (entries) => [...new Set(all(entries, 'failure').map(({ code }) => code))]

describe.runIf(canRecord)('no acknowledged event is lost', () => {
  test.each([
    ['write', 'go on', 'io_error'],
    ['write', 'restart', 'io_error'],
    ['sync', 'go on', 'io_error'],
    ['full', 'go on', 'disk_full'],
    ['full', 'restart', 'disk_full'],
  ])('with the fault "%s" and then "%s"; the error is %s', async (kind, afterFailure, code) => {
    const numbers = await someCalls(kind === 'sync' ? 'sync' : 'write', `${kind} ${afterFailure} calls`)
    expect(codesIn(await survive(kind, numbers, afterFailure))).toEqual([code])
  })

  test('whichever fsync fails before a restart, also when the retry is acknowledged as a duplicate', async () => {
    const calls = await callsByStep('sync')
    const entries = await survive('sync', sized({ quick: calls.append, soak: Object.values(calls).flat() }), 'restart')
    expect(codesIn(entries)).toEqual(['io_error'])
    expect(all(entries, 'acknowledged').some(({ result }) => result?.duplicates === 1)).toBe(true)
  })

  test('when a reader keeps the restart from emptying the WAL', async () => {
    const { append } = await callsByStep('sync')
    expect(codesIn(await survive('sync', append.slice(0, 2), 'restart behind a reader'))).toEqual(['io_error'])
  })

  test('and the journal opens while the disk is still full', async () => {
    const { append } = await callsByStep('write')
    expect(codesIn(await survive('full', append.slice(0, 1), 'restart on the full disk'))).toEqual(['disk_full'])
  })
})
