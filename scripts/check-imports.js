import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join, posix, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import ts from 'typescript'

const AGENTS = 'src/agents/'
const AGENT_CONTRACT = 'src/agents/agent.ts'

/**
 * Lowest first: a file imports from its own layer and from those before it. Where a layer lists `layers` or
 * `packages`, it imports no others. It may import its `files` wherever they are.
 */
const LAYERS = [
  { path: 'src/model/' },
  { path: 'src/formats/' },
  { path: 'migrations/', layers: [], packages: ['kysely'] },
  { path: 'projections/', layers: ['src/model/'], packages: ['kysely'] },
  { path: 'src/engines/' },
  { path: 'src/log/' },
  // A session's handle loads its erasing on first use.
  { path: 'src/sessions/', files: ['src/erasure/erase-messages.ts'] },
  { path: 'src/sources/', files: [AGENT_CONTRACT] },
  { path: 'src/outbox/' },
  { path: 'src/erasure/', files: [AGENT_CONTRACT, 'src/recovery/refold.ts'] },
  // An audit loads the check of a remote on first use.
  { path: 'src/recovery/', files: [AGENT_CONTRACT, 'src/remote/audit.ts'] },
  { path: 'src/remote/' },
  { path: AGENTS },
  { path: 'src/service/' },
  { path: 'src/recover.ts' },
  { path: 'src/journal.ts' },
  { path: 'src/protect.ts' },
  { path: 'src/index.ts' },
  { path: 'src/sinks.ts' },
  // Beside the public surface, only small files that reach no journal.
  {
    path: 'src/adapters/',
    layers: ['src/index.ts'],
    files: ['src/model/recent.ts', 'src/model/lost-media.ts', 'src/model/mask.ts'],
  },
  { path: 'src/server/' },
  { path: 'src/mcp/' },
  // It reads and renders text by the library's own rules.
  {
    path: 'src/viewer/',
    layers: ['src/index.ts'],
    files: [
      'src/model/boilerplate.ts',
      'src/model/cost.ts',
      'src/model/text/query.ts',
      'src/formats/render-markdown.ts',
    ],
  },
  // The hook reaches past the public surface, so that it loads only what it calls.
  {
    path: 'src/cli/',
    layers: ['src/model/', 'src/sources/', AGENTS, 'src/service/', 'src/index.ts', 'src/server/', 'src/mcp/'],
    files: ['src/formats/read-output.ts'],
  },
]

const MAY_NAME_AGENTS = [AGENTS, 'src/adapters/claude-agent-sdk/']

/** An agent's name that is also a model API's, and where those are read, written and exported. */
const API_NAME = { name: 'gemini', places: ['src/model/apis.ts', 'src/formats/', 'src/index.ts'] }

/** These words in the name of an agent's folder are no name by themselves. */
const GENERIC_WORDS = new Set('agent agents ai app chat cli code coder desktop ide open sdk server ui web'.split(' '))

/** A shorter name, such as `pi`, occurs by chance inside other words. */
const SHORTEST_NAME_INSIDE_WORDS = 6

const layerOf = (file) => LAYERS.find(({ path }) => file.startsWith(path))

/** Every module that a file names: also for types alone, in `import()` and in `require()`. */
function specifiersIn(source) {
  const specifiers = []
  function visit(node) {
    const specifier = specifierOf(node)
    if (specifier && ts.isStringLiteralLike(specifier)) specifiers.push(specifier.text)
    ts.forEachChild(node, visit)
  }
  visit(source)
  return specifiers
}

function specifierOf(node) {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier
  if (ts.isImportTypeNode(node)) return node.argument.literal
  if (ts.isExternalModuleReference(node)) return node.expression
  if (!ts.isCallExpression(node)) return undefined
  const loads = node.expression.kind === ts.SyntaxKind.ImportKeyword || node.expression.text === 'require'
  return loads ? node.arguments[0] : undefined
}

/** The file that a relative specifier stands for, or `undefined` for a package. */
function resolve(file, specifier) {
  if (!specifier.startsWith('.')) return undefined
  const path = posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts')
  return sources.has(`${path}x`) ? `${path}x` : path
}

function mayImport(layer, file, specifier) {
  const imported = resolve(file, specifier)
  if (!imported) return layer.packages?.includes(specifier) ?? true
  if (imported === 'package.json' || layer.files?.includes(imported)) return true
  const target = layerOf(imported)
  if (!target) return false
  if (target === layer) return true
  return layer.layers?.includes(target.path) ?? LAYERS.indexOf(target) < LAYERS.indexOf(layer)
}

function layerProblems(file) {
  const layer = layerOf(file)
  if (!layer) return [`${file} is in no layer`]
  return specifiersIn(sources.get(file))
    .filter((specifier) => !mayImport(layer, file, specifier))
    .map((specifier) => `${file} may not import ${specifier}`)
}

/** Every file that is in a cycle is in one of those reported. */
function cycleProblems() {
  const imports = new Map()
  for (const [file, source] of sources) {
    const imported = specifiersIn(source).map((specifier) => resolve(file, specifier))
    imports.set(
      file,
      imported.filter((path) => sources.has(path)),
    )
  }
  const cycles = []
  for (const file of sources.keys()) {
    const cycle = cycles.some((known) => known.includes(file)) ? undefined : shortestCycle(imports, file)
    if (cycle) cycles.push(cycle)
  }
  return cycles.map((cycle) => `These files form a cycle: ${cycle.join(' -> ')}`)
}

function shortestCycle(imports, start) {
  // A map visits what is added to it, so this is a breadth-first search.
  const routes = new Map([[start, [start]]])
  for (const [file, route] of routes) {
    for (const next of imports.get(file)) {
      if (next === start) return [...route, start]
      if (!routes.has(next)) routes.set(next, [...route, next])
    }
  }
  return undefined
}

/** The words of prose, a path or an identifier in any case, in lower case. */
const wordsOf = (text) => (text.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? []).map((word) => word.toLowerCase())

/** The words of each agent's folder that are its own. A folder of generic words, like `open-code`, is one name. */
function agentNames() {
  const folder = join(root, AGENTS)
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []
  const names = entries
    .filter((entry) => entry.isDirectory())
    .flatMap(({ name }) => {
      const words = name.toLowerCase().split(/[^a-z\d]+/)
      const own = words.filter((word) => /[a-z]/.test(word) && !GENERIC_WORDS.has(word))
      return own.length > 0 ? own : words.join('')
    })
  return [...new Set(names)].sort()
}

/** A name counts as a word, or as two that are written together, as in `WebUI`. A long one also counts inside a word. */
function namesIn(text) {
  const tokens = text.match(/[A-Za-z\d]+(?:[-_][A-Za-z\d]+)*/g) ?? []
  const words = tokens.map(wordsOf).flatMap((parts) => [...parts, ...parts.slice(1).map((part, i) => parts[i] + part)])
  return names.filter(
    (name) => words.includes(name) || (name.length >= SHORTEST_NAME_INSIDE_WORDS && text.toLowerCase().includes(name)),
  )
}

/** Whether a node of the command line is text that `--help` prints. */
function isHelp(file, node) {
  const { parent } = node
  if (ts.isPropertyAssignment(parent))
    return node === parent.initializer && ['summary', 'examples'].includes(parent.name.text)
  if (ts.isNewExpression(parent))
    return node === parent.arguments?.[1] && ['Option', 'Argument'].includes(parent.expression.text)
  if (file !== 'src/cli/create-program.ts' || !ts.isVariableDeclaration(parent)) return false
  return node === parent.initializer && /^(readonly )?Example\[\]$/.test(parent.type?.getText() ?? '')
}

/** A file's text, without the command line's help and the escapes that would join a letter to a name. */
function checkedText(file) {
  const source = sources.get(file)
  let { text } = source
  function blank(node, pattern) {
    const [start, end] = [node.getStart(), node.getEnd()]
    const blanked = text.slice(start, end).replace(pattern, (found) => ' '.repeat(found.length))
    if (blanked !== text.slice(start, end)) text = text.slice(0, start) + blanked + text.slice(end)
  }
  function visit(node) {
    if (file.startsWith('src/cli/') && isHelp(file, node)) blank(node, /.+/g)
    else if (ts.isLiteralExpression(node) || ts.isTemplateLiteralToken(node)) blank(node, /\\./g)
    else ts.forEachChild(node, visit)
  }
  ts.forEachChild(source, visit)
  return text
}

function nameProblems(file) {
  if (MAY_NAME_AGENTS.some((folder) => file.startsWith(folder))) return []
  const namesApis = API_NAME.places.some((place) => file.startsWith(place))
  const lines = checkedText(file).split('\n')
  const places = [[file, file], ...lines.map((line, index) => [`${file}:${index + 1}`, line])]
  return places.flatMap(([place, text]) => {
    const found = namesIn(text).filter((name) => !(namesApis && name === API_NAME.name))
    return found.length > 0 ? `${place} names an agent: ${found.join(', ')}` : []
  })
}

const root = process.argv[2] ?? fileURLToPath(new URL('..', import.meta.url))
const files = ['src', 'migrations', 'projections']
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)))
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => /\.tsx?$/.test(file))
  .sort()
const parse = (file) => ts.createSourceFile(file, readFileSync(join(root, file), 'utf8'), ts.ScriptTarget.Latest, true)
const sources = new Map(files.map((file) => [file, parse(file)]))
const names = agentNames()
const problems = [...files.flatMap(layerProblems), ...cycleProblems(), ...files.flatMap(nameProblems)]

for (const problem of problems) console.error(problem)
if (problems.length > 0) process.exitCode = 1
else console.log(`The imports of ${files.length} files run in one direction, and no agent is named out of place.`)
