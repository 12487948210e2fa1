import { join } from 'node:path'
import ts from 'typescript'

/**
 * What each command prints with `--json`, in the order of `COMMANDS`: the `Json` of its `Command<Flags, Json>`, as its
 * alternatives. Below the top, a type that the library exports stands by its name.
 */
export function readJsonShapes(root) {
  const [list, index] = ['src/cli/commands/commands.ts', 'src/index.ts'].map((file) => join(root, file))
  const options = { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2023, strict: true, types: ['node'] }
  const program = ts.createProgram([list, index], options)
  const checker = program.getTypeChecker()
  const exportsOf = (file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
  const original = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)
  const names = new Map(
    exportsOf(index).map((symbol) => [checker.getDeclaredTypeOfSymbol(original(symbol)), symbol.name]),
  )

  function alternatives(type) {
    const members = type.isUnion() ? type.types.filter(({ flags }) => !(flags & ts.TypeFlags.Undefined)) : [type]
    // An optional field's union is a new type, in which the exported one is only a subset.
    const named = [...names.keys()].filter(
      (union) => union.isUnion() && union.types.every((one) => members.includes(one)),
    )
    const widest = named.filter(
      (union) =>
        !named.some(
          (other) => other.types.length > union.types.length && union.types.every((one) => other.types.includes(one)),
        ),
    )
    const others = members.filter((member) => !widest.some(({ types }) => types.includes(member)))
    const texts = [...widest, ...others].map((member) => names.get(member) ?? spell(member, nested))
    if (!texts.includes('true') || !texts.includes('false')) return texts.sort()
    return [...texts.filter((text) => text !== 'true' && text !== 'false'), 'boolean'].sort()
  }
  const nested = (type) => (type.flags & ts.TypeFlags.Any ? spell(type) : alternatives(type).join(' | '))
  const top = (type) => spell(type, top)

  function spell(type, spellItem) {
    if (type.flags & ts.TypeFlags.Any) throw new Error("A command's JSON has a part of the type any.")
    if (checker.isArrayType(type)) {
      const [item] = checker.getTypeArguments(type)
      const text = spellItem(item)
      return item.isUnion() && !names.has(item) ? `(${text})[]` : `${text}[]`
    }
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return checker.typeToString(type)
    const fields = type.getProperties().map((field) => {
      const mark = field.flags & ts.SymbolFlags.Optional ? '?' : ''
      return `${field.name}${mark}: ${nested(checker.getTypeOfSymbol(field))}`
    })
    const values = type.getStringIndexType()
    return `{ ${[...fields, ...(values ? [`[key]: ${nested(values)}`] : [])].join(', ')} }`
  }

  const groups = exportsOf(list).find(({ name }) => name === 'COMMAND_GROUPS').valueDeclaration.initializer
  return groups.properties
    .flatMap(({ initializer }) => initializer.elements)
    .map((command) => {
      const json = original(checker.getSymbolAtLocation(command)).valueDeclaration.type.typeArguments?.[1]
      const type = json && checker.getTypeFromTypeNode(json)
      return type ? (type.isUnion() ? type.types : [type]).map(top).sort() : []
    })
}
