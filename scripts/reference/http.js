import { typeOf } from '../surface/routes.js'
import { anchorOf, code, page, table } from './markdown.js'

const sentence = (text) => text.replace(/([^.])$/, '$1.')
const nameOf = (schema) => schema.$ref?.split('/').at(-1)

function typeCell(schema) {
  const names = [
    ...new Set(Array.from(JSON.stringify(schema).matchAll(/"#\/components\/schemas\/(\w+)"/g), ([, name]) => name)),
  ]
  const range = schema.maximum < Number.MAX_SAFE_INTEGER ? `, ${schema.minimum} to ${schema.maximum}` : ''
  const text = code(typeOf(schema))
  // A type with fields of its own is not the schema that it names, so there the link stands beside it.
  if (names.length === 1 && !text.includes('{')) return `[${text}](#${anchorOf(names[0])})`
  return [text + range, ...names.map((name) => `[${code(name)}](#${anchorOf(name)})`)].join(', ')
}

function fieldsOf({ properties = {}, required = [] }) {
  return Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) }))
}

function fieldTable(fields) {
  const rows = fields.map(({ name, in: place, required, schema }) => [
    code(required ? name : `${name}?`),
    place,
    typeCell(schema),
    schema.description,
  ])
  return table(['name', 'in', 'type', ''], rows)
}

function callersOf(method, operation) {
  if (operation['x-owner-only']) return 'owner'
  return method === 'get' ? 'owner, tenant' : 'owner, tenant who may write'
}

/** docs/reference/http.md, from the OpenAPI document. A route's call must have a heading in `library`. */
export function httpPage({ info, tags, paths, components }, library) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      heading: code(`${method.toUpperCase()} ${path}`),
      callers: callersOf(method, operation),
    })),
  )

  function callLink(name) {
    const heading = library.split('\n').find((line) => line.startsWith(`### ${code(name)}`))
    if (!heading) throw new Error(`A route names the call ${name}, which the library does not have.`)
    return `[${code(name)}](library.md#${anchorOf(heading.slice(4))})`
  }

  function routeEntry({ heading, summary, description, callers, parameters = [], requestBody, responses, ...more }) {
    const body = fieldsOf(requestBody?.content['application/json'].schema ?? {})
    const { 200: success, default: _, ...others } = responses
    const [{ schema }] = Object.values(success.content)
    const types = Object.keys(success.content)
    const isJson = types.join() === 'application/json'
    const result = [
      (schema.type || nameOf(schema) || isJson) && typeCell(schema),
      !isJson && types.map(code).join(', '),
    ]
    const headers = parameters.filter((parameter) => parameter.in === 'header')
    return [
      `### ${heading}`,
      [sentence(summary), description, more['x-call'] && `In the library: ${callLink(more['x-call'])}.`]
        .filter(Boolean)
        .join(' '),
      fieldTable([
        ...parameters.filter((field) => field.in === 'query'),
        ...body.map((field) => ({ ...field, in: 'body' })),
      ]),
      [
        `- Callers: ${callers}`,
        headers.length > 0 &&
          `- Headers: ${headers.map(({ name, required }) => code(required ? name : `${name}?`)).join(', ')}`,
        `- 200: ${[result.filter(Boolean).join(' as '), schema.description].filter(Boolean).join('. ')}`,
        ...Object.entries(others).map(([status, { description }]) => `- ${status}: ${description}`),
      ]
        .filter(Boolean)
        .join('\n'),
    ]
  }

  const groups = tags.map((tag) => ({ ...tag, routes: routes.filter(({ tags }) => tags.includes(tag.name)) }))
  const link = (heading) => `[${heading}](#${anchorOf(heading)})`
  return page('HTTP reference', [
    `Routes: ${groups.map(({ name }) => link(name)).join(', ')}. What they answer: ${link('Schemas')}.`,
    info.description,
    groups.map(({ name, description, routes }) => [
      `## ${name}`,
      description,
      table(
        ['route', ''],
        routes.map(({ heading, summary }) => [link(heading), summary]),
      ),
      routes.map(routeEntry),
    ]),
    '## Schemas',
    'The [library reference](library.md) says what the fields mean, under the same names.',
    Object.entries(components.schemas).map(([name, schema]) => [
      `### ${code(name)}`,
      schema.properties
        ? fieldTable(fieldsOf(schema))
        : (schema.anyOf ?? [schema]).map((one) => `- ${typeCell(one)}`).join('\n'),
    ]),
  ])
}
