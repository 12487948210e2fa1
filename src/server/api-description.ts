import { STATUSES } from './responses.js'

const OWN_STATUSES = [
  ['unauthorized', 401],
  ['forbidden', 403],
  ['not_found', 404],
  ['invalid_input', 415],
] as const

function statusRows(): string {
  const pairs = [...OWN_STATUSES, ...Object.entries(STATUSES)]
  const codesOf = (wanted: number): string[] =>
    pairs.flatMap(([code, status]) => (status === wanted ? `\`${code}\`` : []))
  const statuses = [...new Set(pairs.map(([, status]) => status))].sort()
  return statuses.map((status) => `| ${status} | ${codesOf(status).join(', ')} |`).join('\n')
}

/** What holds for every route, in Markdown. */
export const apiDescription = (): string => `\
\`session-journal serve\` gives the library as a service, to agents in any language.

## Conventions

- A body or query holds the options of the library's call, and the answer is its result. Repeat a query parameter for a
  list. A name with \`?\` may be left out.
- A write is answered once it is on disk. \`Idempotency-Key\` is its \`idempotencyKey\`.
- Encode an id as a path segment; \`.\` and \`..\` cannot be one. Numbers are read as JavaScript's, so send a 64-bit id
  as text.
- The *owner* bears the server's token as \`Authorization: Bearer\`, or is anyone where the server has no secret. A
  *tenant* bears a signed token, and reaches only their own sessions. They *may write* unless it has a \`scope\` without
  \`write\`.
- No route takes a path or a URL to read or write, so backups, restores to another place and sinks are left to the command.
- \`GET /openapi.json\` gives this description, from the schemas that check the requests.

## Errors

A failure is \`{ "error": { "code", "message" } }\`, and a 4xx writes nothing. The library's codes are explained in
docs/reference/library.md#errorcode.

| status | codes |
| --- | --- |
${statusRows()}

An unknown field is \`invalid_input\`, and so is a body that is not \`application/json\` in UTF-8. A 503 has
\`Retry-After\`: retry under the same key.

## Limits

A body is measured before it is parsed, so one that is past a limit costs little. The library's limits hold too:
docs/guarantees.md#limits.

| limit | past it |
| --- | --- |
| A body may be \`maxBodyBytes\`, 65 MiB by default. | 413 |
| Its values must fit the server's heap. 512 MB take about 13 million numbers, 3 million objects, a million parts of \
messages or 350,000 short messages; \`--max-old-space-size\` raises that. | 413 |
| All bodies under way may be 16 times \`maxBodyBytes\`. Only bytes that have arrived count. | 503 |

When that room is used up, an unfinished upload gives its share to another request, and gets the 503: to a body of up
to 1 MiB at once, and to any once it has been silent for a second. Large bodies that have arrived take turns, so that
together they fit the heap. The need for heap is an estimate: for clients that you do not trust, also lower \`maxBodyBytes\`.`
