import { snapshotsOf } from '../snapshots.js'
import type { Exporter } from './exporter.js'
import { visibleJson } from './visible-text.js'

/** All that another journal needs for an equal transcript and context. `role` and `text` are for other readers. */
export const jsonl: Exporter<object> = {
  kinds: ['message', 'context'],
  itemsOf(resolved): object[] {
    const { role, text } = resolved.message
    return snapshotsOf(resolved).map((snapshot) => ({ ...snapshot, role, text }))
  },
  head: ({ id, title, cwd }) => `${visibleJson({ type: 'session-journal.session', id, title, cwd })}\n`,
  item: (record) => `${visibleJson(record)}\n`,
  foot: () => '',
}
