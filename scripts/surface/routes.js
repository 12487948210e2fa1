import { openJournal } from '../../dist/index.js'
import { createApp } from '../../dist/server.js'

export function typeOf({ $ref, anyOf, allOf, enum: values, type = 'any', items, properties, required = [] }) {
  if ($ref) return $ref.split('/').at(-1)
  if (anyOf || allOf) return (anyOf ?? allOf).map(typeOf).join(anyOf ? ' | ' : ' & ')
  if (values) return values.map((value) => JSON.stringify(value)).join(' | ')
  if (items) return `list(${typeOf(items)})`
  if (!properties) return [type].flat().join(' | ')
  const fields = Object.entries(properties).map(
    ([name, schema]) => `${name}${required.includes(name) ? '' : '?'}: ${typeOf(schema)}`,
  )
  return fields.length > 0 ? `{ ${fields.join(', ')} }` : '{}'
}

function describe(route, { operationId, parameters = [], requestBody, responses }) {
  const contents = (label, content = {}) =>
    Object.entries(content).map(([type, { schema }]) => `  ${label} ${type}: ${typeOf(schema)}`)
  return [
    `${route} (${operationId})`,
    ...parameters.map(
      ({ in: place, name, required, schema }) => `  ${place} ${name}${required ? '' : '?'}: ${typeOf(schema)}`,
    ),
    ...contents('takes', requestBody?.content),
    ...contents('gives', responses[200].content),
  ]
}

/** The server's own OpenAPI document. */
export async function readRoutes() {
  const journal = await openJournal(':memory:')
  const asked = createApp(journal, { token: 'own' }).request('/openapi.json', {
    headers: { authorization: 'Bearer own' },
  })
  const document = await (await asked).json()
  await journal.close()
  return document
}

export function describeRoutes({ paths, components }) {
  return [
    ...Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, operation]) => describe(`${method.toUpperCase()} ${path}`, operation)),
    ),
    '',
    ...Object.entries(components.schemas).map(([name, schema]) => `${name}: ${typeOf(schema)}`),
  ]
}
