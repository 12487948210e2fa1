import { sql } from 'kysely'
import { type Finding, type Inspection, note, run } from '../finding.js'

export async function* caseTwins({ log: { db } }: Inspection): AsyncGenerator<Finding> {
  const folded = sql`lower("sessionId")`
  const kept = db.selectFrom('sessions').where('status', 'in', ['active', 'archived'])
  const shared = kept.select(folded.as('id')).groupBy(folded).having(sql`count(*)`, '>', 1)
  for (const { sessionId } of await kept
    .select('sessionId')
    .where(folded, 'in', shared)
    .orderBy('sessionId')
    .execute()) {
    const problem =
      "Another session's id differs only by case, so on some disks their files would collide. Restore each to a folder of its own."
    yield note('ids_differ_by_case', { sessionId }, `${problem} ${run('restore', sessionId, '--to', 'DIR')}`)
  }
}
