import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { write } from '../support/scratch.js'

/** Version 0.1, the release that knows only format 1. */
const COMMIT = '43c1750'

export const hasRelease = spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`]).status === 0
if (!hasRelease) console.warn(`The git history lacks ${COMMIT}, so the tests with that release are skipped.`)

/** Builds the release in an empty folder, with this checkout's packages, and gives its `dist`. */
export function buildRelease(folder) {
  const root = join(folder, 'release')
  mkdirSync(root)
  symlinkSync(realpathSync('node_modules'), join(folder, 'node_modules'))
  const archive = execFileSync('git', ['archive', COMMIT], { maxBuffer: 1 << 28 })
  execFileSync('tar', ['-x', '-C', root], { input: archive })
  // It bundles packages that this checkout may no longer have. A test that reached one would fail.
  const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  for (const name of Object.keys(dependencies).filter((name) => !existsSync(join('node_modules', name))))
    write(join(root, 'node_modules', name, 'index.js'), 'module.exports = {}')
  write(join(root, 'scripts/bundled-licences.js'), "export const bundledLicences = () => ''")
  execFileSync(process.execPath, [join(root, 'scripts/build.js')])
  return join(root, 'dist')
}
