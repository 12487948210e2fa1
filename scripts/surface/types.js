import { join } from 'node:path'
import ts from 'typescript'

const printer = ts.createPrinter({ removeComments: true })

/** The declarations that each entry exports, and those of the package's own that they refer to, from the built types. */
export function readTypes(root, exports) {
  const entries = Object.entries(exports).filter(([, { types }]) => types)
  const files = entries.map(([, { types }]) => join(root, types))
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, skipLibCheck: true, types: [] })
  const checker = program.getTypeChecker()
  const statements = new Set()

  function collect(named) {
    const symbol = named.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(named) : named
    for (const declaration of symbol.declarations ?? []) {
      const file = declaration.getSourceFile()
      const statement = ts.isVariableDeclaration(declaration) ? declaration.parent.parent : declaration
      if (statement.parent !== file || program.isSourceFileFromExternalLibrary(file)) continue
      if (program.isSourceFileDefaultLibrary(file) || statements.has(statement)) continue
      statements.add(statement)
      visit(statement)
    }
  }
  function visit(node) {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node)
    if (symbol) collect(symbol)
    ts.forEachChild(node, visit)
  }

  const modules = entries.map(([path], index) => {
    const file = program.getSourceFile(files[index])
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(file))
    exported.forEach(collect)
    return { name: join('session-journal', path), file, exported }
  })
  return { checker, modules, statements: [...statements] }
}

/** A declaration or a type as it is written, without its comments. */
export function print(node) {
  return printer
    .printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())
    .replace(/^(export )?(declare )?/, '')
    .replace(/import\("[^"]*"\)\./g, '')
}

export function describeTypes({ modules, statements }) {
  const lists = modules.map(({ name, exported }) =>
    [name, ...exported.map(({ name }) => `  ${name}`).sort()].join('\n'),
  )
  const nameOf = (text) => text.replace(/^\w+ /, '')
  return [...lists, '', ...statements.map(print).sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))]
}
