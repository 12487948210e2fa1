import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { replay } from '../../src/index.js'
import { engines, open } from '../support/engines.js'
import { ledgerOf, tokens } from '../support/ledger.js'
import { scratch } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { sized } from '../support/soak.js'
import { succession } from './child.js'

const KILLS = sized({ quick: 4, soak: 12 })
const WAYS = ['beside', 'keyed', 'inside', 'finish', 'fail']
const TENANTS = ['acme', 'globex']

describe.each(engines)('$name', ({ target }) => {
  test(`the ledger equals the calls made, through ${KILLS} kills, retries, purges, a rebuild and a replay`, async () => {
    const draw = seeded('ledger kills')
    const start = succession('pay')
    const place = target()
    const turns = Array.from({ length: 5000 }, (_, index) => {
      const tenant = TENANTS[draw(0, 1)]
      return { n: index + 1, way: WAYS[draw(0, 4)], tenant, sessionId: `${tenant}-${Math.floor(index / 8)}` }
    })
    const journal = await open(place)
    const runs = []
    const paid = new Set()
    let rows = []
    let next = 0

    for (let kills = 0; kills <= KILLS; kills++) {
      // The last child only repeats the turn that was cut off.
      const child = start({ target: place, turns: turns.slice(next, kills < KILLS ? next + 300 : next + 1) })
      await child.until(kills < KILLS ? 'acknowledged' : 'done', ({ n = Number.NaN }) => !(n < next + 10))
      await child.killAfter(draw(0, 30))
      next = child.reported('acknowledged').at(-1).n
      runs.push(...child.reported('calling'))
      for (const { runId } of child.reported('paid')) paid.add(runId)

      const { sessionId } = turns[draw(0, next - 9)]
      await journal.session(sessionId).purge()
      const now = await ledgerOf(journal)
      expect(now.slice(0, rows.length), 'no row changes').toEqual(rows)
      rows = now
    }

    const callOf = ({ n, tenant, sessionId }, step = 0, runId = undefined) => ({
      sessionId,
      tenant,
      runId,
      model: `model-${n % 3}`,
      usage: tokens(10 * n + step),
    })
    // A kill may have come between a run's last commit and its acknowledgement.
    const isPaid = (runId) => paid.has(runId) || rows.some((row) => row.runId === runId)
    const calls = turns.slice(0, next).flatMap((turn) => {
      if (turn.way === 'inside') return [callOf(turn), callOf(turn, 1)]
      if (turn.way === 'beside' || turn.way === 'keyed') return callOf(turn)
      return runs.filter(({ n, runId }) => n === turn.n && isPaid(runId)).map(({ runId }) => callOf(turn, 0, runId))
    })
    expect(rows.map(({ position: _, recordedAt: __, ...call }) => call)).toEqual(calls)
    expect(rows.filter(({ runId }) => runId && !paid.has(runId)).length).toBeLessThanOrEqual(KILLS)
    for (const tenant of TENANTS) {
      const own = rows.filter((row) => row.tenant === tenant)
      expect(await ledgerOf(journal, { tenant })).toEqual(own)
      expect(await ledgerOf(journal.forTenant(tenant))).toEqual(own)
    }

    await journal.rebuild()
    expect(await ledgerOf(journal)).toEqual(rows)
    const [folder, to] = [join(scratch(), 'backup'), target()]
    await journal.backup(folder)
    await replay(folder, { to })
    expect(await ledgerOf(await open(to))).toEqual(rows)
  })
})
