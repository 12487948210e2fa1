import type { VNode } from 'preact'
import type { SessionInfo } from '../../index.js'

export function Badges({ session }: { session: SessionInfo }): VNode {
  const { status, pinned, parent, sources, tags } = session
  return (
    <span class="badges">
      {status !== 'active' && <span class="badge warn">{status}</span>}
      {sources.some(({ missing }) => missing) && <span class="badge warn">file is gone</span>}
      {pinned && <span class="badge good">pinned</span>}
      {parent && <span class="badge">{parent.relation}</span>}
      {tags.map((tag) => (
        <span key={tag} class="badge">
          #{tag}
        </span>
      ))}
    </span>
  )
}
