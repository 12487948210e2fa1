import pg from 'pg'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Cluster } from '../../scripts/postgres-cluster.js'
import { engines, open, postgresUrl } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { Child } from './child.js'

const upTo = (length) => Array.from({ length }, (_, n) => n)

/** Runs writer processes and a subscriber, and checks that it sees each message once, in order, with no gap. */
async function underLoad(target, { writers, count, meanwhile }) {
  const journal = await open(target)
  const children = upTo(writers).map(() => new Child('append-anonymous'))
  for (const [writer, child] of children.entries()) child.begin({ target, writer, writers, count })
  const seen = []
  const follow = async () => {
    for await (const event of journal.subscribe()) if (seen.push(event) === writers * count) return
  }
  await Promise.all([follow(), meanwhile?.(children), ...children.map((child) => child.succeeds())])

  expect(seen.map(({ position }) => position - 1)).toEqual(upTo(writers * count))
  expect((await journal.events({ order: 'desc', limit: 1 })).items).toEqual([seen.at(-1)])
  const said = seen.map(({ data }) => data.records[0].content)
  for (const writer of upTo(writers))
    expect(said.filter((text) => text.startsWith(`${writer}.`))).toEqual(upTo(count).map((n) => `${writer}.${n}`))
}

test.each(engines)('8 writer processes and a subscriber on $name', ({ target }) =>
  underLoad(target(), { writers: 8, count: 25 }),
)

describe.skipIf(!postgresUrl)('with a synchronous standby', () => {
  async function pair() {
    const primary = await Cluster.start({ settings: { synchronous_standby_names: '*' } })
    onTestFinished(() => primary.remove())
    const standby = await Cluster.start({ primary })
    onTestFinished(() => standby.remove())
    return {
      primary,
      standby,
      target: `postgres://postgres@127.0.0.1:${primary.port},127.0.0.1:${standby.port}/postgres`,
    }
  }

  test('the primary is killed under load and the standby promoted: nothing is lost or doubled, and the writers carry on', async () => {
    const { primary, standby, target } = await pair()
    const count = 80
    async function meanwhile(children) {
      await Promise.any(children.map((child) => child.until('acknowledged', ({ n }) => n >= 20)))
      primary.kill()
      await standby.control('promote')
      for (const child of children) expect(child.reported('acknowledged').length).toBeLessThan(count)
    }
    await underLoad(target, { writers: 4, count, meanwhile })
  })

  test('a commit that only the primary has is acknowledged neither as stored nor as a duplicate', async () => {
    const { primary, standby, target } = await pair()
    const [one, two] = [await open(target), await open(target)]
    const admin = new pg.Client(primary.url)
    await admin.connect()
    onTestFinished(() => admin.end())
    const waiting = "from pg_stat_activity where wait_event = 'SyncRep'"
    const waiter = (but?) =>
      vi.waitUntil(async () => (await admin.query(`select pid ${waiting}`)).rows.find(({ pid }) => pid !== but)?.pid, {
        timeout: 20_000,
      })

    await standby.control('stop', '-m', 'immediate')
    const acknowledged = []
    const writes = [code(one.session('chat').append(say('m'))).then(() => acknowledged.push('one'))]
    const first = await waiter()
    writes.push(code(two.session('chat').append(say('m'))).then(() => acknowledged.push('two')))
    // This makes the commit visible on the primary, although no standby has it.
    await admin.query(`select pg_terminate_backend(${first}, 5000)`)
    const second = await waiter(first)
    // A cancelled wait ends in a warning, and the commit succeeds.
    await admin.query(`select pg_cancel_backend(${second})`)
    await waiter(second)
    expect(acknowledged).toEqual([])

    await standby.resume()
    await Promise.all(writes)
    expect((await two.events()).items).toHaveLength(1)
  })
})
