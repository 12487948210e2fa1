import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Script } from 'node:vm'
import { orNothing } from '../../model/or-nothing.js'
import type * as Hook from './run-hook.js'

/**
 * Loads `run-hook.ts`, which the build makes into one file that evaluates to a function. Compiling it takes longer than
 * running it, so V8's compiled code is kept beside it, where that folder can be written.
 */
export function loadHook(): typeof Hook {
  const filename = join(__dirname, 'hook.js')
  const cache = `${filename}.${process.arch}-${process.versions.v8}.cache`
  const cachedData = orNothing(() => readFileSync(cache))
  const script = new Script(readFileSync(filename).toString(), { filename, cachedData })
  // At the exit, it holds the functions that a real run needs.
  if (!cachedData || script.cachedDataRejected) process.once('exit', () => orNothing(() => save(script, cache)))
  const module = { exports: {} }
  script.runInThisContext()(module, require, __filename)
  return module.exports as typeof Hook
}

/** V8 does not check a cache for damage, so it must appear whole or not at all. */
function save(script: Script, cache: string): void {
  const unfinished = `${cache}.${process.pid}`
  writeFileSync(unfinished, script.createCachedData(), { flush: true })
  renameSync(unfinished, cache)
}
