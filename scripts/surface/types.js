import { join } from 'node:path'
import ts from 'typescript'

const printer = ts.createPrinter({ removeComments: true })

/** The declarations that each entry exports, and those of the package's own that they refer to, from the built types. */
export function describeTypes(root, exports) {
  const entries = Object.entries(exports).filter(([, { types }]) => types)
  const files = entries.map(([, { types }]) => join(root, types))
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, skipLibCheck: true, types: [] })
  const checker = program.getTypeChecker()
  const texts = new Map()

  function collect(named) {
    const symbol = named.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(named) : named
    for (const declaration of symbol.declarations ?? []) {
      const file = declaration.getSourceFile()
      const statement = ts.isVariableDeclaration(declaration) ? declaration.parent.parent : declaration
      if (statement.parent !== file || program.isSourceFileFromExternalLibrary(file)) continue
      if (program.isSourceFileDefaultLibrary(file) || texts.has(statement)) continue
      const text = printer.printNode(ts.EmitHint.Unspecified, statement, file)
      texts.set(statement, text.replace(/^(export )?(declare )?/, '').replace(/import\("[^"]*"\)\./g, ''))
      visit(statement)
    }
  }
  function visit(node) {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node)
    if (symbol) collect(symbol)
    ts.forEachChild(node, visit)
  }

  const lists = entries.map(([path], index) => {
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(files[index])))
    exported.forEach(collect)
    return [join('session-journal', path), ...exported.map(({ name }) => `  ${name}`).sort()].join('\n')
  })
  const nameOf = (text) => text.replace(/^\w+ /, '')
  return [...lists, '', ...[...texts.values()].sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))]
}
