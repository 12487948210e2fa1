import { closeSync, openSync, readdirSync, readSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { orNothing } from '../../model/or-nothing.js'
import { stampOf } from '../../model/source.js'
import { claudeProjects } from '../places.js'
import type { Warning } from '../report.js'
import { realPathOf, statsOf, walk } from '../walk.js'

const PROJECT_SLUG = /^(?:[A-Za-z]-)?-/
const OLD_SUBAGENT = /^agent-.+\.jsonl$/
const BELOW_SESSION = /[\\/]subagents[\\/].*$/
const HEAD_BYTES = 65_536

/** What Claude Code tells a hook. Any of it may be absent or wrong. */
export interface Hint {
  sessionId?: string
  transcriptPath?: string
  agentTranscriptPath?: string
}

/** The files of one session, and the projects folder that holds them. */
export interface HintedFiles {
  root: string
  paths: string[]
}

/** The transcript that is named, and the session's own where that is another: a resumed or moved session has a stale path. */
export function hintedFiles(hint: Hint, warnings: Warning[] = []): HintedFiles[] {
  const { sessionId, transcriptPath, agentTranscriptPath } = hint
  const named = realFiles([transcriptPath])
  const name = `${sessionId}.jsonl`
  const isFound = sessionId === undefined || basename(name) !== name || named.some((path) => basename(path) === name)
  const transcripts = new Set([...named, ...(isFound ? [] : realFiles(placesFor(name, transcriptPath)))])
  const sessions = [...transcripts].map((path) => ({
    root: projectsFolderOf(path),
    paths: [path, ...companionsOf(path, warnings)],
  }))
  const strays = realFiles([agentTranscriptPath]).filter((path) => !sessions.some(({ paths }) => paths.includes(path)))
  return [
    ...sessions,
    ...strays.map((path) => ({ root: projectsFolderOf(path.replace(BELOW_SESSION, '')), paths: [path] })),
  ]
}

/** Changes whenever one of the files does. */
export function stampOfHinted(hint: Hint): string {
  const stats = hintedFiles(hint).flatMap(({ paths }) => paths.flatMap((path) => statsOf(path) ?? []))
  return stats.map(stampOf).join()
}

function realFiles(paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => (path && statsOf(path)?.isFile() && realPathOf(path)) || [])
}

function placesFor(name: string, hinted: string | undefined): string[] {
  const folders = new Set([claudeProjects(), ...(hinted ? [projectsFolderOf(hinted)] : [])])
  return [...folders].flatMap((folder) => namesIn(folder).map((project) => join(folder, project, name)))
}

function projectsFolderOf(transcript: string): string {
  const project = dirname(transcript)
  const parent = dirname(project)
  const isInProjects =
    PROJECT_SLUG.test(basename(project)) || basename(parent) === 'projects' || parent === realPathOf(claudeProjects())
  return isInProjects ? parent : project
}

/** Subagents and side files. Version 2.0 left its subagents beside the transcript, among those of other sessions. */
function companionsOf(transcript: string, warnings: Warning[]): string[] {
  const [project, sessionId] = [dirname(transcript), basename(transcript, '.jsonl')]
  const beside = namesIn(project).flatMap((name) => (OLD_SUBAGENT.test(name) ? join(project, name) : []))
  return [...walk(join(project, sessionId), warnings), ...beside.filter((path) => mentions(path, sessionId))]
}

function mentions(path: string, sessionId: string): boolean {
  if (!statsOf(path)?.isFile()) return false
  let descriptor: number | undefined
  try {
    descriptor = openSync(path, 'r')
    const head = Buffer.allocUnsafe(HEAD_BYTES)
    return head.subarray(0, readSync(descriptor, head)).includes(sessionId)
  } catch {
    // It may be the session's, and syncing it reports the fault.
    return true
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}

function namesIn(folder: string): string[] {
  return orNothing(() => readdirSync(folder)) ?? []
}
