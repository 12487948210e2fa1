import { hostname } from 'node:os'
import { Option } from 'commander'
import { AGENTS } from '../../agents/agents.js'
import { type OutputPart, readOutput } from '../../formats/read-output.js'
import type { Api, ContextOptions, ExportOptions, MessagesFor } from '../../index.js'
import { APIS } from '../../model/apis.js'
import { isBoilerplate, type PartOrBoilerplate, splitBoilerplate, unmarked } from '../../model/boilerplate.js'
import { JournalError } from '../../model/journal-error.js'
import type { Message } from '../../model/message.js'
import type { SessionInfo } from '../../model/session-info.js'
import type { Command } from '../command.js'
import { ONE_ID, parseInteger } from '../flags.js'
import type { Colors } from '../output/output.js'
import { safeJson, safeLine, safeLines } from '../output/terminal-text.js'
import { count, describeFacts, type Fact, plural, time } from '../output/wording.js'

type ApiMessage = MessagesFor<Api>[number]

interface Transcript {
  session: SessionInfo
  messages: (Message | ApiMessage)[]
}

export const show: Command<{ context?: boolean; last?: number; full?: boolean } & ContextOptions, Transcript> = {
  name: 'show',
  summary: "print a session's transcript, or its last turns",
  details: [
    "It shows reasoning, tool calls and results, and streams, so a session need not fit in memory. [Boilerplate](../formats.md#boilerplate) is folded to a line. Rewound messages are left out, unless the agent's files do not record rewinds: then they are marked.",
    "`--as` and `--max-tokens` imply `--context`, which is read whole. With `--as`, the JSON's `messages` are that API's. Otherwise each has its original record as `raw`.",
  ],
  arguments: [ONE_ID],
  options: [
    new Option('--last <turns>', 'only the last turns; each begins with a prompt')
      .argParser(parseInteger(1))
      .conflicts('as'),
    new Option('--full', 'unfold system prompts, reminders and other boilerplate'),
    new Option('--context', 'only what the model sees next, with summaries for what was compacted'),
    new Option('--as <api>', 'the context as JSON that this API accepts').choices(APIS),
    new Option('--max-tokens <n>', 'the context, cut to the newest turns that fit').argParser(parseInteger(1)),
  ],
  examples: [
    ['show 3f2a | less', 'read a session'],
    ['show 3f2a --last 2', 'see how it ended'],
    ['show 3f2a --json', 'its messages, each with its raw record'],
    ['show 3f2a --as anthropic --max-tokens 100000', 'messages to send to a model'],
  ],

  async run(invocation, [id = ''], { context, as, maxTokens, last, full }) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const session = await journal.resolve(id)
    const info = await session.info()
    if (!info) throw new JournalError('session_not_found', `There is no session "${id}". Run: session-journal list`)
    if (as) {
      const messages: ApiMessage[] = await session.context({ as, maxTokens })
      return output.json
        ? output.streamDocument({ session: info }, 'messages', messages)
        : output.styled(safeJson(messages))
    }
    const includeRewound = info.sources.length > 0 && AGENTS.find(({ name }) => name === info.format)?.hasSilentRewinds
    const sent = context || maxTokens ? await session.context({ maxTokens }) : undefined
    const messages = last
      ? await lastTurns(sent?.toReversed() ?? session.messages({ includeRewound, order: 'desc' }), last)
      : (sent ?? session.messages({ includeRewound }))

    if (output.json) return output.streamDocument({ session: info }, 'messages', allPlain(messages))
    await output.styled(describeSession(info, output.colors))
    for await (const message of messages) {
      const parts = full ? message.parts : splitBoilerplate(message)
      await output.styled(`\n${describeMessage(full ? plain(message) : message, parts, output.colors)}`)
      if (output.closed) break
    }
  },
}

type Messages = AsyncIterable<Message> | Message[]

async function lastTurns(newestFirst: Messages, turns: number): Promise<Message[]> {
  const messages: Message[] = []
  let prompts = 0
  for await (const message of newestFirst) {
    messages.push(message)
    if (isPrompt(message) && ++prompts === turns) break
  }
  return messages.reverse()
}

/** One that came with tools' results would part them from their calls. */
function isPrompt(message: Message): boolean {
  const { role, state, parts } = message
  if (role !== 'user' || state === 'rewound' || isBoilerplate(message)) return false
  return !parts.some(({ type }) => type === 'tool_result')
}

/** Without the marks by which it is folded and labelled. */
function plain({ queued, error, ...message }: Message): Message {
  return unmarked(message)
}

async function* allPlain(messages: Messages): AsyncGenerator<Message> {
  for await (const message of messages) yield plain(message)
}

const FORMATS: ExportOptions['format'][] = ['jsonl', 'json', 'markdown', 'html']

export const exporting: Command<ExportOptions, { format: ExportOptions['format']; text: string }> = {
  name: 'export',
  summary: 'print a session as a file to keep or share',
  details: [
    'It streams to stdout. A file or a pipe gets exactly what the library gives; only a terminal gets escapes added.',
    'With `--format json`, `--json` prints the export itself, and a failure half-way is told on stderr.',
    'Markdown and HTML mark partial answers and compacted messages, and show control characters as escapes.',
    "`--redact` covers every string, the title, metadata and raw records included. It masks what secretlint's recommended rules find, whatever a `secretlint-disable` comment says; bearer tokens and JWTs; and the keys of a few more issuers. A number under a secret's name becomes the text `[REDACTED]`, and each property of an object goes by its own name.",
  ],
  arguments: [ONE_ID],
  options: [
    new Option('--format <format>', 'what to write').choices(FORMATS).makeOptionMandatory(),
    new Option('--redact', 'mask keys, tokens and passwords'),
  ],
  examples: [
    ['export 3f2a --format html --redact > chat.html', 'one page, to share'],
    ['export 3f2a --format jsonl > chat.jsonl', 'to sync into another journal'],
  ],

  async run(invocation, [id = ''], { format, redact }) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const pieces = (await journal.resolve(id)).export({ format, redact })

    if (output.json && format !== 'json') await output.streamTextDocument({ format }, 'text', pieces)
    else await output.streamFile(pieces)
  },
}

const ROLE_COLORS = { user: 'green', assistant: 'cyan', tool: 'yellow', system: 'magenta' } as const

function describeSession(session: SessionInfo, colors: Colors): string {
  const { inputTokens, outputTokens } = session.usage
  const isOnlyHere = session.sources.every(({ machine }) => machine === hostname())
  const facts: Fact[] = [
    ['id', session.id],
    ['status', session.pinned ? `${session.status}, pinned` : session.status],
    ['format', session.format],
    ['folder', session.cwd],
    ['parent', session.parent && `${session.parent.id} (${session.parent.relation})`],
    ['tags', session.tags.join(', ')],
    ['time', `${time(session.createdAt)} to ${time(session.updatedAt)} UTC`],
    ['messages', count(session.messageCount)],
    ['tokens', `${count(inputTokens)} in, ${count(outputTokens)} out`],
    ...session.sources.map(
      ({ path, machine, missing }): Fact => [
        'source',
        `${isOnlyHere ? '' : `${machine}: `}${path}${missing ? ' (missing)' : ''}`,
      ],
    ),
  ]
  return `${colors.bold(safeLine(session.title ?? 'Untitled session'))}\n${describeFacts(facts, colors)}`
}

/** Only the heading starts at the margin, so that no text in a message can pass for another message. */
function describeMessage(message: Message, parts: PartOrBoilerplate[], colors: Colors): string {
  const details = [
    message.timestamp && time(message.timestamp),
    message.model,
    message.state !== 'active' && message.state,
    message.queued && 'queued',
    message.error && 'error',
    message.partial && 'partial',
    message.transcriptOnly && 'not sent to the model',
  ]
  const role = colors.bold(colors[ROLE_COLORS[message.role]](message.role))
  const heading = `${role}  ${colors.dim(safeLine(details.filter(Boolean).join(' · ')))}`.trimEnd()
  const lines = parts.map((part) => describePart(part, colors).replace(/^(?=.)/gm, '  '))
  return [heading, ...lines].join('\n')
}

function describePart(part: PartOrBoilerplate, colors: Colors): string {
  switch (part.type) {
    case 'boilerplate':
      return colors.dim(`[${safeLine(part.label)}: ${plural(part.text.trim().split('\n').length, 'line')}, see --full]`)
    case 'text':
      return safeLines(part.text)
    case 'reasoning':
      return colors.dim(`[reasoning] ${safeLines(part.text)}`)
    case 'tool_call':
      return `${colors.yellow(`→ ${safeLine(part.name)}`)} ${safeJson(part.input)}`
    case 'tool_result': {
      const output = readOutput(part.output).map(describeOutputPart).join('\n')
      return `${part.isError ? colors.red('← error:') : colors.yellow('←')} ${output}`
    }
    case 'media':
      return colors.dim(describeMedia(part.mediaType))
    case 'unknown':
      return colors.dim(safeJson(part.value))
  }
}

function describeOutputPart(part: OutputPart): string {
  return part.type === 'text' ? safeLines(part.text) : describeMedia(part.mediaType)
}

const describeMedia = (mediaType = 'media'): string => `[${safeLine(mediaType)}]`
