import { readFileSync, statSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import { constants, gunzipSync } from 'node:zlib'
import { isUsableName } from '../../model/check.js'
import { messageOf } from '../../model/journal-error.js'
import { nestsDeeperThan } from '../../model/json.js'
import type { Limits } from '../../model/limits.js'
import { isGzip } from '../encodings/inflate.js'
import { withoutGzip } from '../layouts/hermes.js'
import { withSlashes } from '../layouts/layouts.js'
import { SourceFile } from '../source-file.js'
import type { DocumentFile, DocumentKind, Part } from './document-kind.js'

const HEAD_BYTES = 1024

function inflate(bytes: Buffer, maxOutputLength: number): Buffer {
  try {
    return isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength }) : bytes
  } catch (error) {
    throw new SyntaxError(`its gzip is damaged or too large: ${messageOf(error)}`)
  }
}

function textOf(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2)
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes)
}

/** A transcript may be one huge array, which is no document, and must not be read whole to find that out. */
export async function plausibleKinds(path: string, kinds: readonly DocumentKind[]): Promise<readonly DocumentKind[]> {
  if (!withoutGzip(path).endsWith('.json')) return kinds
  const head = await SourceFile.use(path, async (file) => file.read(0, HEAD_BYTES))
  const text = textOf(path.endsWith('.gz') ? inflateHead(head) : head)
  return text.trimStart().startsWith('[') ? kinds.filter(({ isIndex }) => isIndex) : kinds
}

function inflateHead(head: Buffer): Buffer {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH })
  } catch {
    // Reading it whole says what is wrong.
    return head
  }
}

/** Hands each part of a file to `take`, and gives the kind that recognised it. Throws if the file does not parse. */
export async function readDocument(
  path: string,
  kinds: readonly DocumentKind[],
  { limits, warn }: { limits: Limits; warn: DocumentFile['warn'] },
  take: (kind: DocumentKind, part: Part) => Promise<void>,
): Promise<DocumentKind | undefined> {
  let parsed: unknown
  const file: DocumentFile = {
    path: withoutGzip(withSlashes(path)),
    warn,
    bytes(): Buffer {
      if (statSync(path).size > limits.writeBytes) throw new SyntaxError('it is over limits.writeBytes')
      const bytes = inflate(readFileSync(path), limits.writeBytes)
      return /^(fffe|feff)/.test(bytes.toString('hex', 0, 2)) ? Buffer.from(textOf(bytes)) : bytes
    },
    json(): unknown {
      parsed ??= JSON.parse(textOf(file.bytes()))
      if (nestsDeeperThan(parsed, limits.nesting)) throw new SyntaxError('it nests deeper than limits.nesting')
      return parsed
    },
  }

  for (const kind of kinds) {
    const recognised = await kind.read(file, async (part) => {
      const parent = part.parent && isUsableName(part.parent.id, limits) ? part.parent : undefined
      if (isUsableName(part.sessionId, limits) || (part.sessionId === '' && kind.isIndex))
        await take(kind, { ...part, parent })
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

/** Folders hold all sorts of JSON. Only a file that is, or is among, an agent's sessions is worth a word if unreadable. */
export function isWorthAWord(path: string, isKnown: boolean): boolean {
  return isKnown || path.endsWith('.db') || basename(dirname(path)) === 'sessions'
}
