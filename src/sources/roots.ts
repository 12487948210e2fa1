import { realpathSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { type Root, type RootWatermark, rootKey, roots } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import { formatNamed } from '../formats/formats.js'
import type { Log } from '../log/log.js'
import { bodyOf } from '../log/payload.js'
import { check, checkName, checkOptions, is } from '../model/check.js'
import { canonicalJson, ownStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'

/** A file or folder to journal. `sessionId` is for one file, and goes before what the file says. */
export type SourceSpec = string | { path: string; sessionId?: string; format?: string }

export interface KnownRoot extends Root {
  path: string
}

export async function knownRoots(log: Log): Promise<KnownRoot[]> {
  const known: RootWatermark[] = await listWatermarks<Root>(log.db, 'root', { host: log.hostScope })
  return known.map(({ path, detail }) => ({ ...detail, path: path as string }))
}

/** Checks all the paths, then records the new ones. That comes before any file is read, so a boot can finish a killed sync. */
export async function registerRoots(
  log: Log,
  specs: readonly SourceSpec[],
): Promise<{ roots: KnownRoot[]; events: number }> {
  const known = new Map((await knownRoots(log)).map((root) => [root.path, root]))
  const given = specs.map((spec) => toRoot(log, typeof spec === 'string' ? { path: spec } : spec, known))
  const fresh = given.filter((root) => canonicalJson(root) !== canonicalJson(known.get(root.path) ?? null))
  const written = await Promise.all(fresh.map((root) => register(log, root)))
  return { roots: given, events: written.filter(Boolean).length }
}

function toRoot(log: Log, spec: Exclude<SourceSpec, string>, known: Map<string, KnownRoot>): KnownRoot {
  checkOptions(spec, { path: is.text, sessionId: is.anything, format: is.text })
  check('A path to sync', spec.path, is.text)
  if (spec.path.includes('\0')) throw invalidInput('A path to sync must not hold a NUL.')
  if (spec.format !== undefined) formatNamed(spec.format)
  if (spec.sessionId !== undefined) checkName('A session id', spec.sessionId, log.limits)

  const stats = statSync(spec.path, { throwIfNoEntry: false })
  const path = stats ? realpathSync(spec.path) : resolve(spec.path)
  if (!stats && !known.has(path)) throw invalidInput(`There is no file or folder at ${path}. Check the path.`)
  if (stats && !stats.isFile() && !stats.isDirectory())
    throw invalidInput(`${path} is not a file or a folder. Save it as a file first.`)
  if (stats?.isDirectory() && spec.sessionId !== undefined)
    throw invalidInput(`${path} is a folder, and a sessionId is for one file.`)
  return { ...known.get(path), ...defined({ ...spec, path, isFile: stats?.isFile() }) }
}

function register(log: Log, { path, ...root }: KnownRoot): Promise<boolean> {
  const key = rootKey(log.host, path)
  return log.submit({
    bytes: 0,
    want: (commit) => commit.rows.want(roots, '', key),
    async decide(commit): Promise<boolean> {
      if (canonicalJson((await commit.rows.get(roots, '', key))?.detail ?? null) === canonicalJson(root)) return false
      await commit.emit({
        stream: ownStream('sources'),
        type: 'source.registered',
        meta: { host: log.host, root: path },
        ...bodyOf(root),
      })
      return true
    },
  })
}
