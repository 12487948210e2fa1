import { lstatSync } from 'node:fs'

const LINES = /\.(jsonl|ndjson)(\.gz)?$/i

/** Whether the name promises lines of JSON, compressed or not. */
function isNamedAsLines(path: string): boolean {
  return LINES.test(path)
}

/** Whether only the content can tell if a person saved a transcript here. Most such files are something else. */
export function isNamedVaguely(path: string): boolean {
  return /\.(json|gz)$/i.test(path) && !isNamedAsLines(path)
}

/** A link with a vague name is most likely some program's settings, and not worth a warning. */
export function maySaveTranscript(path: string): boolean {
  try {
    return isNamedAsLines(path) || (isNamedVaguely(path) && lstatSync(path).isFile())
  } catch {
    return false
  }
}

/** The name that an agent would have given the file. */
export function agentsPathOf(path: string): string {
  return path.replace(/\.gz$/i, '').replace(/\.json$/i, '.jsonl')
}
