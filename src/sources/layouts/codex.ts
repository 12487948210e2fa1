import { headerOf, parentOf } from '../../formats/codex.js'
import { asText } from '../../model/json.js'
import { type Claim, type Layout, UUID } from './layout.js'

const FORMAT = 'codex'
const ROLLOUT = new RegExp(`/rollout-[^/]*?(${UUID})\\.jsonl(\\.zst)?$`, 'i')
const COMPRESSED = 'It is compressed with zstd, so its bytes are kept, but not read. To read it, run: zstd -d'

export const codexLayout: Layout = {
  considers: (path) => ROLLOUT.test(path),

  sessionOf: (path) => ROLLOUT.exec(path)?.[1],

  claim(file): Claim | undefined {
    const [, named, compressed] = ROLLOUT.exec(file.path) ?? []
    if (named && compressed) return { sessionId: named, format: FORMAT, mode: 'bytes', unread: COMPRESSED }
    // Without its header, a rollout of 2025 looks like flat messages.
    const format = file.format() ?? 'native'
    if (format !== FORMAT && !(named && format === 'native')) return undefined
    const header = file.records().map(headerOf).find(Boolean) ?? {}
    // When a fork's own header is damaged, the first whole one is its parent's.
    const isOwn = !named || file.startsWhole() || header.id === named
    const sessionId = (isOwn && asText(header.id)) || named
    const parent = isOwn ? parentOf(header) : undefined
    return sessionId === undefined ? undefined : { sessionId, format: FORMAT, mode: 'lines', parent }
  },
}
