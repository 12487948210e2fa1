import { readdirSync, readFileSync } from 'node:fs'
import { join, posix, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import ts from 'typescript'

/**
 * Lowest first: a file imports from its own layer and from those before it. Where a layer lists `layers` or
 * `packages`, it imports no others. Biome refuses cycles within a layer.
 */
const LAYERS = [
  { path: 'src/model/' },
  { path: 'src/formats/' },
  { path: 'migrations/', layers: [], packages: ['kysely'] },
  { path: 'projections/', layers: ['src/model/'], packages: ['kysely'] },
  { path: 'src/engines/' },
  { path: 'src/log/' },
  { path: 'src/sessions/' },
  { path: 'src/sources/' },
  { path: 'src/outbox/' },
  { path: 'src/recovery/' },
  { path: 'src/journal.ts' },
  { path: 'src/index.ts' },
  { path: 'src/sinks.ts' },
  { path: 'src/adapters/', layers: ['src/index.ts'] },
  { path: 'src/server/' },
  { path: 'src/viewer/', layers: ['src/index.ts'] },
  // The hook reaches past the public surface, so that it loads only what it calls.
  { path: 'src/cli/', layers: ['src/model/', 'src/sources/', 'src/index.ts', 'src/server/'] },
]

const layerOf = (file) => LAYERS.find(({ path }) => file.startsWith(path))

function mayImport(layer, file, specifier) {
  if (!specifier.startsWith('.')) return layer.packages?.includes(specifier) ?? true
  const imported = posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts')
  if (imported === 'package.json') return true
  const target = layerOf(imported)
  if (!target) return false
  if (target === layer) return true
  return layer.layers?.includes(target.path) ?? LAYERS.indexOf(target) < LAYERS.indexOf(layer)
}

function problemsOf(root, file) {
  const layer = layerOf(file)
  if (!layer) return [`${file} is in no layer`]
  return ts
    .preProcessFile(readFileSync(join(root, file), 'utf8'))
    .importedFiles.filter(({ fileName }) => !mayImport(layer, file, fileName))
    .map(({ fileName }) => `${file} may not import ${fileName}`)
}

const root = process.argv[2] ?? fileURLToPath(new URL('..', import.meta.url))
const files = ['src', 'migrations', 'projections']
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)))
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => /\.tsx?$/.test(file))
const problems = files.flatMap((file) => problemsOf(root, file))

for (const problem of problems) console.error(problem)
if (problems.length > 0) process.exitCode = 1
else console.log(`The imports of ${files.length} files run in one direction.`)
