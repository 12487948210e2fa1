import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** The first of the variables that is set, else the folder below the user's home. */
export function homeOf(variables: string[], fallback: string): string {
  const given = variables.map((name) => process.env[name]).find(Boolean)
  return given ? resolve(expandTilde(given)) : join(homedir(), fallback)
}

export function expandTilde(path: string, home: string = homedir()): string {
  return path.replace(/^~(?=$|[\\/])/, () => home)
}
