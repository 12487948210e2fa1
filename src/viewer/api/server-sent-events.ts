export interface ServerSentEvent {
  id?: string
  data: string
}

/** `EventSource` cannot send a token, so the stream is read by hand. */
export async function* serverSentEvents(response: Response): AsyncGenerator<ServerSentEvent> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  let unfinished = ''
  let fields = new Map<string, string>()
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    // Only the new text is split, since one event may span thousands of chunks.
    const lines = chunk.value.split('\n')
    lines[0] = unfinished + lines[0]
    unfinished = lines.pop() ?? ''
    for (const line of lines) {
      const [start, name] = /^(\w+): ?/.exec(line) ?? []
      if (start && name) fields.set(name, line.slice(start.length))
      if (line !== '') continue
      const data = fields.get('data')
      if (data && (fields.get('event') ?? 'message') === 'message') yield { id: fields.get('id'), data }
      fields = new Map()
    }
  }
}
