import { chmodSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { buildViewer } from './build-viewer.js'
import { bundledLicences } from './bundled-licences.js'

const root = fileURLToPath(new URL('..', import.meta.url))

const { exports, dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))

/** The source of each of the package's exports, by the name of its built file. */
export const LIBRARY_ENTRIES = Object.fromEntries(
  Object.values(exports)
    .filter(({ types }) => types)
    .map(({ types, default: built }) => [
      basename(built, '.js'),
      types.replace(/^\.\/dist\/types\/(.*)\.d\.ts$/, '$1.ts'),
    ]),
)

/**
 * Each module that is loaded on first use splits the shared code into more files, and opening those costs a command
 * more than reading the agents' rare parts does. So the command has them, and the agents, from the start.
 */
const eagerAgents = {
  name: 'eager-agents',
  setup({ onLoad }) {
    const eager =
      (lazyImports) =>
      ({ path }) => {
        const imports = []
        const code = readFileSync(path, 'utf8').replace(lazyImports, (_, specifier) => {
          const name = `eager${imports.length}`
          imports.push(`import * as ${name} from ${specifier}\n`)
          return name
        })
        return { contents: imports.join('') + code, loader: 'ts' }
      }
    onLoad({ filter: /[\\/]src[\\/]agents[\\/][^\\/]+[\\/]agent\.ts$/ }, eager(/await import\(('[^']+')\)/g))
    onLoad(
      { filter: /[\\/]src[\\/](journal|protect|recover)\.ts$/ },
      eager(/await import\(('\.\/agents\/agents\.js')\)/g),
    )
  },
}

/** The hook never calls what an agent loads on first use. */
const withoutRareParts = {
  name: 'without-rare-parts',
  setup({ onResolve }) {
    onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'dynamic-import' && /[\\/]src[\\/]agents[\\/]/.test(importer) ? { external: true } : undefined,
    )
  },
}

/**
 * Bundled CommonJS requires Node's own modules, and a module has no `require`. Making one takes `import.meta.url`, which
 * an application that bundles the library in turn may lack.
 */
const importedBuiltins = {
  name: 'imported-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[\w:/]+$/ }, ({ kind, path }) =>
      kind === 'require-call' && isBuiltin(path)
        ? { path: path.replace(/^node:/, ''), namespace: 'builtin' }
        : undefined,
    )
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `import builtin from 'node:${path}'\nmodule.exports = builtin`,
    }))
  },
}

/** Writes the library and the command to `outdir`, which must be able to resolve the project's packages. */
export async function buildInto(outdir) {
  rmSync(outdir, { recursive: true, force: true })
  const shared = { absWorkingDir: root, outdir, bundle: true, splitting: true, format: 'esm', platform: 'node' }
  // Only an addon, and what the public types expose, is installed beside the library. It carries the rest.
  const library = await build({
    ...shared,
    metafile: true,
    entryPoints: LIBRARY_ENTRIES,
    plugins: [importedBuiltins],
    external: Object.keys({ ...dependencies, ...peerDependencies }),
  })
  // The command carries its libraries: loading them file by file takes longer than most commands run.
  const external = ['better-sqlite3', 'pg']
  const command = await build({
    ...shared,
    metafile: true,
    entryPoints: { 'run-program': 'src/cli/run-program.ts' },
    plugins: [eagerAgents, importedBuiltins],
    chunkNames: 'cli/[name]-[hash]',
    minify: true,
    external,
  })
  const oneFile = { ...shared, splitting: false }
  // As CommonJS, since starting Node's loader of modules would take a tenth of a hook's time.
  await build({
    ...oneFile,
    entryPoints: { cli: 'src/cli/main.ts' },
    external: ['./run-program.js'],
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
  })
  // Built apart, the hook holds only the part of the library that it calls. See load-hook.ts for its form.
  await build({
    ...oneFile,
    entryPoints: { hook: 'src/cli/hook/run-hook.ts' },
    external: [...external, '*/restore-imported.js', '*/restore-spread.js'],
    plugins: [withoutRareParts],
    format: 'cjs',
    minify: true,
    supported: { 'dynamic-import': false },
    // The global `performance` loads eight of Node's modules, and the hook only measures waits with it.
    define: { 'import.meta.url': 'moduleUrl', 'performance.now': 'uptimeMs' },
    banner: { js: '(function (module, require, moduleUrl, uptimeMs) {' },
    footer: { js: '})' },
  })
  const bundled = Object.keys({ ...library.metafile.inputs, ...command.metafile.inputs })
  const inputs = [...bundled.map((path) => join(root, path)), ...(await buildViewer(outdir))]
  writeFileSync(join(outdir, 'THIRD-PARTY-LICENCES.txt'), bundledLicences(inputs))
  chmodSync(join(outdir, 'cli.cjs'), 0o755)
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildInto(join(root, 'dist'))
