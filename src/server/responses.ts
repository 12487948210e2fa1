import type { Page, PageOptions } from '../index.js'

const PAGE_SIZE = 200

/** Transcripts are private, and no answer may be taken for a page or a script. */
const ALWAYS = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' }

export function respond(body: string | ReadableStream, type: string, status = 200, headers?: object): Response {
  return new Response(body, { status, headers: { 'Content-Type': type, ...ALWAYS, ...headers } })
}

export function jsonResponse(value: unknown, status = 200, headers?: object): Response {
  return respond(JSON.stringify(value), 'application/json', status, headers)
}

/** Makes each piece only when the client has taken the last. The first comes at once, so that it can fail as a request. */
export async function streamOf(pieces: AsyncIterator<string>, onCancel?: () => void): Promise<ReadableStream> {
  const first = await pieces.next()
  const send = (controller: ReadableStreamDefaultController, { done, value }: IteratorResult<string>): void =>
    done ? controller.close() : controller.enqueue(Buffer.from(value))
  return new ReadableStream(
    {
      start: (controller) => send(controller, first),
      pull: async (controller) => send(controller, await pieces.next()),
      async cancel(): Promise<void> {
        onCancel?.()
        await pieces.return?.()
      },
    },
    { highWaterMark: 0 },
  )
}

/** With no `limit` the library gives the whole list. Here that is streamed, since a transcript can outgrow memory. */
export async function pageOrAll<Item>(
  { limit, cursor }: PageOptions,
  list: (page: PageOptions) => Promise<Page<Item>>,
): Promise<Page<Item> | Response> {
  if (limit !== undefined) return list({ limit, cursor })
  async function* pieces(): AsyncGenerator<string> {
    let page = await list({ limit: PAGE_SIZE, cursor })
    yield '{"items":['
    for (let separator = ''; ; page = await list({ limit: PAGE_SIZE, cursor: page.nextCursor })) {
      for (const item of page.items) {
        yield separator + JSON.stringify(item)
        separator = ','
      }
      if (!page.nextCursor) break
    }
    yield ']}'
  }
  return respond(await streamOf(pieces()), 'application/json')
}
