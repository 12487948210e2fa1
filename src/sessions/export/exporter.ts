import type { Selection } from '../../../projections/transcript.js'
import type { SessionInfo } from '../../model/session-info.js'
import type { Copied } from '../snapshots.js'

/** One format of export. It picks its items as data before it writes them, so that redaction can come in between. */
export interface Exporter<Item> {
  kinds: Selection['kinds']
  itemsOf(resolved: Copied): Item[]
  head(session: SessionInfo): string
  item(item: Item, previous: Item | undefined): string
  foot(last: Item | undefined): string
}
