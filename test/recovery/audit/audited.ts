import { join } from 'node:path'
import { expect } from 'vitest'
import { search } from '../../../projections/search.js'
import { AGENTS } from '../../../src/agents/agents.js'
import { audit } from '../../../src/recovery/audit/audit.js'
import { repair } from '../../../src/recovery/repair.js'
import { RunKeeper } from '../../../src/sessions/runs/run-keeper.js'
import { Session } from '../../../src/sessions/session.js'
import { Sources } from '../../../src/sources/sources.js'
import { openLog } from '../../sources/open-log.js'
import { scratch, tree } from '../../support/scratch.js'

export const inFile = () => join(scratch(), 'journal.db')

const kindsOf = (items) => items.map(({ kind, category }) => `${kind}:${category}`).sort()

/** A journal that follows a folder. It has no boot, which would mend some findings before a test could see them. */
export async function audited(target = inFile(), root = scratch()) {
  const log = await openLog(target)
  log.followers.add(search)
  const [runs, sources] = [new RunKeeper(log), new Sources(log, AGENTS)]
  await sources.sync(root, {})
  const journal = {
    log,
    runs,
    sources,
    root,
    session: (id) => new Session(log, runs, id),
    sync: () => sources.sync(undefined, {}),
    restore: (options) => sources.restore(options),
    audit: (options?) => audit({ log, runs, sources }, options),
    repair: (options?) => repair({ log, runs, sources }, options),
    kinds: async (options?) => kindsOf((await journal.audit(options)).items),

    /** These are the findings, and after a repair there are none. */
    async mends(kinds, options?) {
      const expected = kinds.map((kind) => `${kind}:repairable`).sort()
      const before = await journal.audit(options)
      expect([before.status, kindsOf(before.items)]).toEqual(['warn', expected])
      const { repaired, failed } = await journal.repair(options)
      expect([kindsOf(repaired), failed]).toEqual([expected, []])
      expect(await journal.kinds({ deep: true })).toEqual([])
    },

    /** These are the findings, and a repair changes neither them nor a file. */
    async leaves(findings) {
      const files = tree(root)
      expect(await journal.kinds()).toEqual(findings)
      const { repaired, failed, audit } = await journal.repair()
      expect([repaired, failed, kindsOf(audit.items), tree(root)]).toEqual([[], [], findings, files])
    },
  }
  return journal
}
