import { existsSync, lstatSync, readdirSync, realpathSync, type Stats, statSync } from 'node:fs'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { orNothing } from '../model/or-nothing.js'

export const withSlashes = (path: string): string => (sep === '/' ? path : path.replaceAll(sep, '/'))

export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)
}

/** The full path without links, as far as it exists. */
export function resolveLinks(path: string): string {
  const full = resolve(path)
  if (existsSync(full)) return realpathSync(full)
  return dirname(full) === full ? full : join(resolveLinks(dirname(full)), basename(full))
}

/** Gives `undefined` on any failure, not only where nothing is at the path. */
export function statsOf(path: string): Stats | undefined {
  return orNothing(() => statSync(path, { throwIfNoEntry: false }))
}

/** None if the folder cannot be listed. */
export const namesIn = (folder: string): string[] => orNothing(() => readdirSync(folder)) ?? []

/** A person may have compressed a copy, which keeps its name before this ending. */
export function withoutGzip(path: string): string {
  return path.endsWith('.gz') ? path.replace(/(\.jsonl?)\.gz$/, '$1') : path
}

/** An agent may compress an idle file of lines, and unpack it to go on. The two forms are one source. */
export function plainFormOf(path: string): string {
  return path.replace(/(?<=\.jsonl)\.zst$/, '')
}

export function otherFormOf(path: string): string | undefined {
  if (path.endsWith('.jsonl')) return `${path}.zst`
  return plainFormOf(path) === path ? undefined : plainFormOf(path)
}

export function existsInOtherForm(path: string): boolean {
  const other = otherFormOf(path)
  return other !== undefined && statsOf(other) !== undefined
}

/** Where both forms exist, the plain one counts. */
export function yieldsToPlainForm(path: string): boolean {
  return plainFormOf(path) !== path && existsInOtherForm(path)
}

/** The usual names of files of credentials, which are left out even of a folder that is kept whole. */
export const CREDENTIAL =
  /\/(?:\.env(?:\.[^/]+)?|\.netrc|\.npmrc|\.pgpass|id_(?:rsa|ecdsa|ed25519)|(?:(?:mcp-)?auth(?:-profiles)?|secrets|[^/]*(?:credentials|creds))\.json)$/

const LINES = /\.(jsonl|ndjson)(\.gz|\.zst)?$/i

/** Whether the name promises lines of JSON, compressed or not. */
function isNamedAsLines(path: string): boolean {
  return LINES.test(path)
}

/** Whether only the content can tell if a person saved a transcript here. Most such files are something else. */
export function isNamedVaguely(path: string): boolean {
  return /\.(json|gz)$/i.test(path) && !isNamedAsLines(path)
}

/** Whether a person may have saved a transcript here. A link with a vague name is most likely some program's settings. */
export function maySaveTranscript(path: string): boolean {
  try {
    return isNamedAsLines(path) || (isNamedVaguely(path) && lstatSync(path).isFile())
  } catch {
    return false
  }
}

/** The name that an agent would have given the file. */
export function agentsPathOf(path: string): string {
  return path.replace(/\.(gz|zst)$/i, '').replace(/\.json$/i, '.jsonl')
}

/** Whether an agent would write lines here. */
export function holdsLines(path: string): boolean {
  return /\.jsonl(\.gz)?$/.test(path)
}
