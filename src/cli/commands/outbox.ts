import { Argument, Option } from 'commander'
import type { DrainReport, Role, SinkOptions, SinkStatus } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { type Command, EXIT } from '../command.js'
import { parseDuration, parseEach, parseInteger, parsePair, parseText } from '../flags.js'
import type { Invocation } from '../invocation.js'
import { plural, time } from '../output/wording.js'
import { tellingService } from '../telling-service.js'

const option = <T>(flags: string, purpose: string, parse: (text: string, earlier: T) => T): Option =>
  new Option(flags, `add: ${purpose}`).argParser(parse)

const SINK_OPTIONS = [
  option('--hindsight <url>', "Hindsight's server", parseText),
  option('--bank <id>', 'its memory bank', parseText),
  option('--webhook <url>', 'or a webhook', parseText),
  option('--token-env <name>', 'the variable that holds the token or signing secret', parseText),
  new Option('--from-now', 'add: skip the history'),
  option('--turns <n>', 'new human turns in a slice (default: 3)', parseInteger(1)),
  option('--overlap <n>', 'earlier turns that it repeats (default: 0)', parseInteger(0)),
  option('--idle <age>', "when a session's last turns go out (default: 5m)", parseDuration('--idle')),
  option('--roles <list>', 'whose messages are sent (default: user,assistant)', (text) => text.split(',') as Role[]),
  new Option('--no-tool-calls', 'add: leave tool calls and their results out'),
  option('--tag <template>', 'such as session:{session_id}; may be repeated', parseEach),
  option('--metadata <name=template>', 'may be repeated', parsePair),
  option('--topic <thread=name>', "a name for a chat's thread; may be repeated", parsePair),
  option('--user-id <id>', 'the value of {user_id}', parseText),
  option('--rate <n>', 'deliveries a minute, at most (default: 600)', parseInteger(1)),
  option('--concurrency <n>', 'sessions that are delivered at once (default: 8)', parseInteger(1)),
  option('--timeout <age>', 'for one delivery (default: 10m)', parseDuration('--timeout')),
]

/** A sink's options, some of them under the names of their flags. */
interface Flags extends Omit<SinkOptions, 'tags' | 'topics' | 'idleMs' | 'timeoutMs'> {
  dryRun?: boolean
  fromNow?: boolean
  tag?: string[]
  topic?: Record<string, string>
  idle?: number
  timeout?: number
}

function sinkOptionsOf(flags: Flags): SinkOptions & { fromNow?: boolean } {
  const { dryRun: _, tag: tags, topic: topics, idle: idleMs, timeout: timeoutMs, toolCalls, ...others } = flags
  return defined({ ...others, tags, topics, idleMs, timeoutMs, toolCalls: toolCalls ? undefined : false })
}

type SinkReport = SinkStatus & Partial<DrainReport>
type Action = (invocation: Invocation, name: string | undefined, flags: Flags) => Promise<SinkReport[]>

const ACTIONS: Record<string, Action> = {
  async add(invocation, name, flags) {
    const journal = await invocation.open({ reconcile: false })
    return [await tellingService(invocation, journal, () => journal.outbox.add(name as string, sinkOptionsOf(flags)))]
  },
  async remove(invocation, name) {
    const journal = await invocation.openToChange()
    await tellingService(invocation, journal, () => journal.outbox.remove(name as string))
    return journal.outbox.status()
  },
  status: async (invocation, name) => (await invocation.open({ readOnly: true })).outbox.status(name),
  async drain(invocation, name, { dryRun }) {
    const { outbox } = await invocation.openToChange({ dryRun })
    return invocation.work('Delivering', (work) => outbox.drain({ name, dryRun, ...work }))
  },
  retry: async (invocation, name) => (await invocation.openToChange()).outbox.retry(name),
}

export const outbox: Command<Flags, { sinks: SinkReport[] }> = {
  name: 'outbox',
  summary: 'deliver every turn to a memory service, once',
  details: [
    '`add` keeps a sink, and sends nothing; adding it again changes it. `remove` forgets a sink, but not what it was sent. `status` says what is waiting, paused or refused. `retry` puts refused slices back, and ends a pause.',
    '`drain` sends all that is waiting. Its JSON adds `delivered`, and that of a dry run `deliveries`.',
  ],
  needsPerson: '`drain` leaves a sink paused, or with refused slices',
  arguments: [
    new Argument('<action>', 'what to do').choices(Object.keys(ACTIONS)),
    new Argument('[name]', 'the sink (default: all)'),
  ],
  options: [...SINK_OPTIONS, new Option('--dry-run', 'drain: print what would be sent')],
  examples: [
    ['outbox add memory --hindsight https://memory.example --bank team --token-env MEMORY_TOKEN', 'sends nothing yet'],
    ['outbox drain --dry-run', 'see what would go out'],
    ['outbox drain', 'send it; `watch` does so as it goes'],
  ],

  async run(invocation, [action = '', name], flags) {
    if ((action === 'add' || action === 'remove') && name === undefined) throw invalidInput('Name the sink.')
    if (action !== 'add' && Object.keys(sinkOptionsOf(flags)).length > 0)
      throw invalidInput("A sink's settings go with outbox add.")
    if (action !== 'drain' && flags.dryRun) throw invalidInput('--dry-run goes with outbox drain.')
    const sinks = await (ACTIONS[action] as Action)(invocation, name, flags)

    const { output } = invocation
    if (output.json || sinks.length === 0) await output.report({ sinks }, () => ['There is no sink.'])
    else
      for (const sink of sinks) {
        // `report` adds the journal's flag to whatever reads like advice, so it must not get the messages.
        for (const line of describeDeliveries(sink)) await output.line(line)
        await output.report({ sinks }, () => describe(sink))
      }
    const isHeldUp = sinks.some(({ status, refused }) => status === 'paused' || refused.length > 0)
    return action === 'drain' && !flags.dryRun && isHeldUp ? EXIT.needsPerson : EXIT.done
  },
}

function describeDeliveries({ deliveries = [] }: SinkReport): string[] {
  return deliveries.flatMap(({ documentId, tags, content }) => [
    `--- ${[documentId, ...tags].join('  ')}`,
    ...content.split('\n'),
    '',
  ])
}

function describe({ name, error, retryAt, waiting, refused, delivered, deliveries }: SinkReport): string[] {
  const sent = delivered === undefined || deliveries ? '' : `delivered ${plural(delivered, 'slice')}; `
  return [
    `${name}: ${sent}${plural(waiting.messages, 'message')} and ${plural(waiting.slices, 'cut slice')} waiting, in ${plural(waiting.sessions, 'session')}.`,
    ...(retryAt ? [`  Paused until ${time(retryAt)} UTC. ${error}`] : []),
    ...refused.map(({ slice, reason }) => `  Refused: ${slice} (${reason})`),
  ]
}
