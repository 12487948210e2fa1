import ts from 'typescript'
import { print } from '../surface/types.js'
import { anchorOf, code, page, table } from './markdown.js'

/** Where each function and class goes. A type follows the first call that has it, unless it is named here. */
const SECTIONS = {
  Opening: ['openJournal'],
  'The journal': ['Journal', 'JournalScope', 'TenantJournal'],
  Sessions: ['Session', 'Route'],
  Runs: ['Run', 'RunHandle'],
  Projections: ['defineProjection', 'UserProjection', 'Columns', 'ProjectionQuery'],
  Sinks: ['Outbox', 'webhook', 'hindsight', 'Sink', 'SinkError'],
  'Recovery and remotes': ['replay', 'salvage', 'Remote', 'createKey', 'importKey'],
  'Setup and the service': ['setup', 'installService', 'uninstallService'],
  Serving: ['createApp', 'serve'],
  Frameworks: ['sessionStore', 'chatStore', 'ChatStore', 'agentSession', 'AgentSession', 'recordTools', 'checkpointer'],
  'Common types': [
    ...['Message', 'Role', 'Usage', 'readUsage', 'Cost', 'SessionInfo', 'SessionFilters', 'JournalEvent', 'SyncReport'],
    ...[
      'Page',
      'PageOptions',
      'WriteOptions',
      'WriteResult',
      'WorkOptions',
      'Progress',
      'Warning',
      'PurgeResult',
      'Limits',
    ],
  ],
  "Providers' messages": ['AnthropicMessage', 'OpenAiMessage', 'OpenAiResponsesItem', 'GeminiContent', 'AiSdkMessage'],
  Errors: ['JournalError', 'ErrorCode'],
  'Audit findings': ['AuditKinds'],
}

/** A base class whose methods are shown as those of the class that most programs use. */
const SHOWN_IN = { JournalScope: 'Journal' }

const fenced = (lines) => ['```typescript', ...lines, '```'].join('\n')
const unwrapped = (comment) => comment.replace(/^\/\*\*|\*\/$/g, '').replace(/^ *\* ?/gm, '')
const oneLine = (node) =>
  print(node)
    .replace(/\s+/g, ' ')
    .replace(/[;,]( \}|$)/g, '$1')
const isPublic = (member) =>
  member.name &&
  !ts.isPrivateIdentifier(member.name) &&
  !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Private)

function commentOf(node) {
  return unwrapped(node.jsDoc?.at(-1).getText() ?? '')
    .replace(/^@param (\w+)/gm, '\n`$1`:')
    .trim()
}

/** A comment with a list, a table or code does not fit a cell, so it follows the table. */
function fieldTable(rows) {
  const isLong = ([, , comment]) => /^(- |\||```)/m.test(comment)
  const cells = rows.map((row) => (isLong(row) ? [row[0], row[1], 'See below.'] : row))
  return [table(['field', 'type', ''], cells), rows.filter(isLong).map(([name, , comment]) => [`${name}:`, comment])]
}

function grouped(nodes) {
  const groups = new Map()
  for (const node of nodes) groups.set(node.name.text, [...(groups.get(node.name.text) ?? []), node])
  return groups
}

/** docs/reference/library.md, from what `readTypes` gives. */
export function libraryPage({ checker, modules, statements }) {
  const resolved = (symbol) => (symbol?.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)
  const declarationOf = (name) => resolved(checker.getSymbolAtLocation(name))?.declarations?.[0]
  const exported = modules.flatMap((module) => module.exported.flatMap((symbol) => resolved(symbol).declarations))
  const named = grouped(new Set(exported))
  const own = new Set(statements.filter(({ name }) => name))
  const declarationsOf = (name) => named.get(name) ?? [...own].filter((node) => node.name.text === name)
  const placed = new Set(Object.values(SECTIONS).flatMap((names) => names.flatMap(declarationsOf)))
  const headings = new Map()

  /** Names that differ only in case or by a dot would share an anchor, so the later one says what it is. */
  function headingOf(name, kind) {
    if (!headings.has(name)) {
      const isTaken = [...headings.values(), ...Object.keys(SECTIONS)].some(
        (other) => anchorOf(other) === anchorOf(name),
      )
      headings.set(name, isTaken ? `${code(name)} (${kind})` : code(name))
    }
    return headings.get(name)
  }
  for (const [name, [node]] of named) if (ts.isFunctionDeclaration(node)) headingOf(name, 'function')
  for (const node of own) headingOf(node.name.text, ts.isClassDeclaration(node) ? 'class' : 'type')
  const link = (name, text = name) => `[${code(text)}](#${anchorOf(headingOf(name, 'method'))})`

  /** The values of a type that is a choice of texts, in the order in which they are written. */
  function choicesOf(type) {
    if (ts.isTypeReferenceNode(type)) {
      const alias = declarationOf(type.typeName)
      return own.has(alias) && ts.isTypeAliasDeclaration(alias) && !exported.includes(alias) && choicesOf(alias.type)
    }
    const list = type.objectType?.type?.exprName
    const choices = list ? declarationOf(list).type.type.elements : type.types
    return choices?.every(ts.isLiteralTypeNode) && choices.map(({ literal }) => `'${literal.text}'`)
  }

  /** The package's own types that a node names. The parts of providers' messages are left to their own manuals. */
  function typesIn(node, found = new Set()) {
    const declaration = ts.isTypeReferenceNode(node) && !choicesOf(node) && declarationOf(node.typeName)
    const isProviders = own.has(declaration) && declaration.getSourceFile().fileName.includes('/formats/writers/')
    if (own.has(declaration) && (!isProviders || exported.includes(declaration))) found.add(declaration)
    ts.forEachChild(node, (child) => void typesIn(child, found))
    return found
  }
  const namesOf = (types) => [...types].map(({ name }) => name.text)

  function typeCell(type) {
    const isMethod = ts.isMethodSignature(type)
    const text = isMethod
      ? `(${type.parameters.map(oneLine).join(', ')}) => ${oneLine(type.type)}`
      : (choicesOf(type) || [oneLine(type)]).join(' | ')
    const names = namesOf(typesIn(type))
    if (names.length === 1) return link(names[0], text)
    return [code(text), ...names.map((name) => link(name))].join(', ')
  }

  /** The fields of an object that is written in place get rows too, where they have something to say. */
  function rowsOf(members, { prefix = '', optional } = {}) {
    return members.flatMap((member) => {
      const name = prefix + member.name.text
      const type = ts.isMethodSignature(member) ? member : (member.type ?? member.initializer)
      const inner = type && (ts.isArrayTypeNode(type) ? type.elementType : type)
      const isOpened = inner && ts.isTypeLiteralNode(inner) && inner.members.some(commentOf)
      const cell = isOpened ? code(inner === type ? 'object' : 'object[]') : type && typeCell(type)
      const isOptional = optional ? optional.has(member) : member.questionToken
      const row = [code(name + (isOptional ? '?' : '')), cell, commentOf(member)]
      return [row, ...(isOpened ? rowsOf(inner.members, { prefix: `${name}${inner === type ? '' : '[]'}.` }) : [])]
    })
  }

  /** What an exported base has is left to that base's entry. */
  function fieldsOf(node) {
    const bases = (node.heritageClauses?.[0].types ?? []).filter((base) =>
      exported.includes(declarationOf(base.expression)),
    )
    const fieldsAt = (at) =>
      checker
        .getTypeAtLocation(at)
        .getProperties()
        .map(({ declarations }) => declarations[0])
    const inherited = new Set(bases.flatMap(fieldsAt))
    const fields = fieldsAt(node).filter((field) => !inherited.has(field))
    // A base such as `Partial<…>` changes what the field's own declaration says.
    const optional = checker
      .getTypeAtLocation(node)
      .getProperties()
      .flatMap(({ flags, declarations }) => (flags & ts.SymbolFlags.Optional ? declarations[0] : []))
    return { bases: bases.map((base) => declarationOf(base.expression)), fields, optional: new Set(optional) }
  }

  /** The entries of those of the types that have no place yet. */
  function following(types) {
    return [...types].flatMap((type) => {
      if (placed.has(type)) return []
      placed.add(type)
      return typeEntry(type, '####')
    })
  }
  const typesInAll = (nodes) => new Set(nodes.flatMap((node) => [...typesIn(node)]))

  function typeEntry(node, level) {
    const start = [`${level} ${headingOf(node.name.text)}`, commentOf(node)]
    if (!exported.includes(node)) start.push('Not exported by name.')
    if (ts.isInterfaceDeclaration(node)) {
      const { bases, fields, optional } = fieldsOf(node)
      const also = namesOf(bases).map((name) => link(name))
      const rest =
        also.length > 0 && `It has the fields of ${also.join(' and ')}${fields.length > 0 ? ', and these:' : '.'}`
      return [start, rest, fieldTable(rowsOf(fields, { optional })), following([...bases, ...typesInAll(fields)])]
    }
    if (node.type.operator === ts.SyntaxKind.KeyOfKeyword) {
      const { members } = declarationOf(node.type.type.typeName)
      return [
        start,
        table(
          ['value', ''],
          members.map((member) => [code(member.name.text), commentOf(member)]),
        ),
      ]
    }
    const choices = choicesOf(node.type)
    if (choices) return [start, `One of ${choices.map(code).join(', ')}.`]
    const variants =
      ts.isUnionTypeNode(node.type) &&
      node.type.types.length > 2 &&
      node.type.types.map((type) => `\n  | ${oneLine(type)}`).join('')
    const text = variants && !node.typeParameters ? `type ${node.name.text} =${variants}` : oneLine(node)
    return [start, fenced([text]), following(typesIn(node))]
  }

  function callEntry(heading, overloads, start = '') {
    const types = typesInAll(overloads)
    return [
      `### ${heading}`,
      fenced(overloads.map((node) => start + oneLine(node))),
      overloads.map(commentOf),
      types.size > 0 &&
        `Types: ${namesOf(types)
          .map((name) => link(name))
          .join(', ')}.`,
      following(types),
    ]
  }

  function classEntry(node) {
    const name = node.name.text
    const owner = SHOWN_IN[name] ?? name
    const bases = Object.keys(SHOWN_IN).filter((base) => SHOWN_IN[base] === name)
    const members = [...bases.map((base) => named.get(base)[0]), node].flatMap(({ members }) =>
      members.filter(isPublic),
    )
    const methods = [...grouped(members.filter(ts.isMethodDeclaration))]
    const fields = members.filter((member) => !ts.isMethodDeclaration(member))
    const base = node.heritageClauses?.find(({ token }) => token === ts.SyntaxKind.ExtendsKeyword)?.types[0].getText()
    const constructors = node.members.filter(ts.isConstructorDeclaration)
    const receiver = `${name[0].toLowerCase()}${name.slice(1)}.`
    return [
      `### ${headingOf(name)}`,
      commentOf(node),
      base && SHOWN_IN[base] !== name && `It extends ${named.has(base) ? link(base) : code(base)}.`,
      constructors.map((member) => [
        fenced([oneLine(member).replace('constructor', `new ${name}`)]),
        commentOf(member),
      ]),
      fieldTable(rowsOf(fields)),
      methods.length > 0 && `Methods: ${methods.map(([method]) => link(`${owner}.${method}`, method)).join(', ')}.`,
      following(typesInAll(fields)),
      owner === name &&
        methods.map(([method, overloads]) => callEntry(headingOf(`${name}.${method}`, 'method'), overloads, receiver)),
    ]
  }

  function entry(name) {
    const [node] = declarationsOf(name)
    if (ts.isFunctionDeclaration(node)) return callEntry(headingOf(name), named.get(name))
    return ts.isClassDeclaration(node) ? classEntry(node) : typeEntry(node, '###')
  }

  const sections = Object.entries(SECTIONS).map(([title, names]) => [`## ${title}`, names.map(entry)])
  const left = exported.filter((node) => !placed.has(node))
  const calls = left.filter((node) => ts.isFunctionDeclaration(node) || ts.isClassDeclaration(node))
  if (calls.length > 0) throw new Error(`Give ${namesOf(calls).join(', ')} a section in scripts/reference/library.js.`)

  const [main, ...others] = modules
  const exportsOf = (module) => module.exported.map(({ name }) => link(name)).join(', ')
  const introduction = /^\/\*\*.*?\*\//s.exec(main.file.text)?.[0] ?? ''
  return page('Library reference', [
    table(
      ['section', ''],
      Object.entries(SECTIONS).map(([title, names]) => [
        `[${title}](#${anchorOf(title)})`,
        names.map((name) => link(name)).join(', '),
      ]),
    ),
    table(
      ['import from', ''],
      [...others.map((module) => [code(module.name), exportsOf(module)]), [code(main.name), 'all else']],
    ),
    '## Conventions',
    unwrapped(introduction).replace('@packageDocumentation', '').trim(),
    sections,
    left.length > 0 && ['## Other types', following(left)],
  ]).replace(/\{@link ([\w.]+)\}/g, (_, name) => link(name))
}
