import type { VNode } from 'preact'
import type { SessionInfo } from '../../index.js'
import { journal } from '../api/journal.js'
import { useLoaded } from '../api/use-loaded.js'
import { usePages } from '../api/use-pages.js'
import { usePolling } from '../api/use-polling.js'
import { Pager } from '../controls/pager.js'
import { type Address, linkToSession } from '../navigation/address.js'
import { titleOf } from '../wording.js'

const TO_PARENT = { fork: 'Fork of', subagent: 'Subagent of', continuation: 'Continues', reset: 'Follows' }
const TO_CHILD = { fork: 'Fork', subagent: 'Subagent', continuation: 'Continued in', reset: 'Reset to' }

interface RelativesProps {
  session: SessionInfo
  address: Address
  revision: number
}

export function Relatives({ session: { id, parent }, address, revision }: RelativesProps): VNode {
  // A new fork or subagent is no event of this session's.
  const [polls] = usePolling()
  const children = usePages(journal.sessions, { parent: id, status: 'all' }, revision + polls)
  // A parent need not be in the journal, and then its id must do.
  const known = useLoaded(parent?.id ?? '', async () => parent && journal.session(parent.id))

  const link = (relation: string, relative: Pick<SessionInfo, 'id' | 'title'>): VNode => (
    <a key={relative.id} href={linkToSession(relative.id, address)} title={titleOf(relative)}>
      <span>{relation}</span> {titleOf(relative)}
    </a>
  )
  return (
    <div class="relatives">
      {parent && link(TO_PARENT[parent.relation], known.value ?? parent)}
      {children.value?.items.map((child) => child.parent && link(TO_CHILD[child.parent.relation], child))}
      <Pager of={children} />
    </div>
  )
}
