import { chmodSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

const root = fileURLToPath(new URL('..', import.meta.url))

/** Writes the library and the command to `outdir`, which must be able to resolve the project's packages. */
export async function buildInto(outdir) {
  rmSync(outdir, { recursive: true, force: true })
  const shared = { absWorkingDir: root, outdir, bundle: true, splitting: true, format: 'esm', platform: 'node' }
  await build({ ...shared, entryPoints: { index: 'src/index.ts' }, packages: 'external' })
  // The command carries its libraries: loading them file by file takes longer than most commands run.
  await build({
    ...shared,
    entryPoints: { cli: 'src/cli/main.ts' },
    chunkNames: 'cli/[name]-[hash]',
    external: ['better-sqlite3', 'pg'],
    banner: {
      js: "import { createRequire as bundledRequire } from 'node:module'\nconst require = bundledRequire(import.meta.url)",
    },
  })
  chmodSync(join(outdir, 'cli.js'), 0o755)
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildInto(join(root, 'dist'))
