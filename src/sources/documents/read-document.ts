import { readFileSync, statSync } from 'node:fs'
import { isName } from '../../model/check.js'
import { nestsDeeperThan } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import { withSlashes } from '../layouts/layouts.js'
import { SourceFile } from '../source-file.js'
import type { DocumentFile, DocumentKind, Part } from './document-kind.js'

function textOf(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2)
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes)
}

/** Hands each part of a file to `take`, and gives the kind that recognised it. Throws if the file does not parse. */
export async function readDocument(
  path: string,
  kinds: readonly DocumentKind[],
  { limits, warn }: { limits: Limits; warn: DocumentFile['warn'] },
  take: (kind: DocumentKind, part: Part) => Promise<void>,
): Promise<DocumentKind | undefined> {
  // A transcript may be one huge array, which is no document, and must not be read whole to find that out.
  const isList =
    path.endsWith('.json') &&
    (await SourceFile.use(path, async (file) => textOf(file.read(0, 256)).trimStart().startsWith('[')))
  let parsed: unknown
  const file: DocumentFile = {
    path: withSlashes(path),
    warn,
    bytes(): Buffer {
      if (statSync(path).size > limits.writeBytes) throw new SyntaxError('it is over limits.writeBytes')
      return readFileSync(path)
    },
    json(): unknown {
      parsed ??= JSON.parse(textOf(file.bytes()))
      if (nestsDeeperThan(parsed, limits.nesting)) throw new SyntaxError('it nests deeper than limits.nesting')
      return parsed
    },
  }
  const isUsable = (id: string): boolean => isName(id) && Buffer.byteLength(id) <= limits.sessionIdBytes

  for (const kind of kinds.filter(({ isIndex }) => isIndex || !isList)) {
    const recognised = await kind.read(file, async (part) => {
      const parent = part.parent && isUsable(part.parent.id) ? part.parent : undefined
      if (isUsable(part.sessionId) || (part.sessionId === '' && kind.isIndex)) await take(kind, { ...part, parent })
      else
        warn({
          kind: 'unreadable',
          message: `${JSON.stringify(part.sessionId.slice(0, 80))} cannot be a session's id, so that session is left out.`,
        })
    })
    if (recognised) return kind
  }
  return undefined
}
