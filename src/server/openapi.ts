import { OpenAPIHono, type RouteConfig, z } from '@hono/zod-openapi'
import manifest from '../../package.json' with { type: 'json' }
import { apiDescription } from './api-description.js'
import type { Operation } from './operation.js'
import { GROUPS } from './operations/operations.js'
import { failure } from './schemas.js'

export function openApiDocument(): object {
  const described = new OpenAPIHono()
  described.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' })
  for (const { name, operations } of GROUPS)
    for (const operation of operations) described.openAPIRegistry.registerPath({ ...describe(operation), tags: [name] })
  return described.getOpenAPI31Document({
    openapi: '3.1.0',
    info: {
      title: manifest.name,
      description: apiDescription(),
      version: manifest.version,
    },
    tags: GROUPS.map(({ name, description }) => ({ name, description })),
    servers: [{ url: '.' }],
    security: [{ token: [] }, {}],
  })
}

function describe({ method, path, summary, query, body, headers = [], ...more }: Operation): RouteConfig {
  const { result = z.object({}), types = ['application/json'], also = {}, headersRequired } = more
  const header = headersRequired ? z.string() : z.string().optional()
  const json = (schema: z.ZodType): Record<string, { schema: z.ZodType }> => ({ 'application/json': { schema } })
  const others = Object.entries(also).map(([status, description]) => [
    status,
    status === '204' ? { description } : { description, content: json(z.union([result, failure])) },
  ])
  return {
    method,
    path,
    summary,
    description: more.description,
    'x-call': more.call,
    'x-owner-only': more.ownerOnly,
    operationId: `${method}${path
      .replace('/v1', '')
      .replace('{id}', 'byId')
      .replace(/\/(.)/g, (_, first) => first.toUpperCase())}`,
    request: {
      params: path.includes('{id}') ? z.object({ id: z.string() }) : undefined,
      query,
      headers: z.object(Object.fromEntries(headers.map((name) => [name, header]))),
      body: body && { content: json(body), required: !body.safeParse({}).success },
    },
    responses: {
      200: { description: 'The result', content: Object.fromEntries(types.map((type) => [type, { schema: result }])) },
      ...Object.fromEntries(others),
      default: { description: 'A failure', content: json(failure) },
    },
  }
}
