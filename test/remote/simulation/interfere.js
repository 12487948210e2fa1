import files from 'node:fs/promises'
import { syncBuiltinESMExports } from 'node:module'

/** Hands this process's reads and writes below a folder to `handle(call, isWrite)`, until the returned function is called. */
export function interfere(folder, handle) {
  const originals = { readFile: files.readFile, rename: files.rename }
  for (const [name, original] of Object.entries(originals)) {
    files[name] = (path, ...rest) => {
      const call = () => original(path, ...rest)
      return String(path).startsWith(folder) ? handle(call, name === 'rename') : call()
    }
  }
  syncBuiltinESMExports()
  return () => {
    Object.assign(files, originals)
    syncBuiltinESMExports()
  }
}
