import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

/** Writes the page, its script and its styles to `<outdir>/viewer`. */
export async function buildViewer(outdir) {
  await build({
    absWorkingDir: fileURLToPath(new URL('../src/viewer', import.meta.url)),
    entryPoints: [
      { in: 'index.html', out: 'index' },
      { in: 'main.tsx', out: 'viewer' },
      { in: 'styles/viewer.css', out: 'viewer' },
    ],
    outdir: join(outdir, 'viewer'),
    loader: { '.html': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
  })
}
