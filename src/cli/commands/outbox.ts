import { Argument, Option } from 'commander'
import type { DrainReport, Journal, JournalOptions, SinkStatus } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { SINK_OPTIONS, type SinkFlags, sinkOptionsOf } from '../flags/sink-flags.js'
import type { Invocation } from '../invocation.js'
import { plural, time } from '../output/wording.js'

type Flags = SinkFlags & { dryRun?: boolean }
type Action = (
  invocation: Invocation,
  name: string | undefined,
  flags: Flags,
) => Promise<(SinkStatus & Partial<DrainReport>)[]>

const EXISTING = { reconcile: false, create: false } as const

const outboxOf = async (invocation: Invocation, options: JournalOptions): Promise<Journal['outbox']> =>
  (await invocation.open(options)).outbox

function required(name: string | undefined): string {
  if (name === undefined) throw invalidInput('Name the sink.')
  return name
}

const ACTIONS: Record<string, Action> = {
  add: async (invocation, name, flags) => [
    await (await outboxOf(invocation, { reconcile: false })).add(required(name), sinkOptionsOf(flags)),
  ],
  async remove(invocation, name) {
    const outbox = await outboxOf(invocation, EXISTING)
    await outbox.remove(required(name))
    return outbox.status()
  },
  status: async (invocation, name) => (await outboxOf(invocation, { readOnly: true })).status(name),
  async drain(invocation, name, { dryRun }) {
    const outbox = await outboxOf(invocation, dryRun ? { readOnly: true } : EXISTING)
    return invocation.work('Delivering', (work) => outbox.drain({ name, dryRun, ...work }))
  },
  retry: async (invocation, name) => (await outboxOf(invocation, EXISTING)).retry(name),
}

export const outbox: Command<Flags> = {
  name: 'outbox',
  summary: 'deliver every turn to a memory service, once',
  arguments: [
    new Argument('<action>').choices(Object.keys(ACTIONS)),
    new Argument('[name]', 'the sink (default: all)'),
  ],
  options: [...SINK_OPTIONS, new Option('--dry-run', 'drain: print what would be sent')],
  examples: [
    ['outbox add memory --hindsight https://memory.example --bank team --token-env MEMORY_TOKEN', 'sends nothing yet'],
    ['outbox drain --dry-run', 'see what would go out'],
    ['outbox drain', 'send it; `watch` does so as it goes'],
  ],

  async run(invocation, [action = '', name], flags) {
    const { output } = invocation
    if (action !== 'add' && Object.keys(sinkOptionsOf(flags)).length > 0)
      throw invalidInput("A sink's settings go with outbox add.")
    if (action !== 'drain' && flags.dryRun) throw invalidInput('--dry-run goes with outbox drain.')
    const sinks = await (ACTIONS[action] as Action)(invocation, name, flags)

    if (output.json) await output.document({ sinks })
    else if (sinks.length === 0) await output.line('There is no sink.')
    else for (const line of sinks.flatMap(describe)) await output.line(line)
    const isHeldUp = sinks.some(({ status, refused }) => status === 'paused' || refused.length > 0)
    return action === 'drain' && !flags.dryRun && isHeldUp ? EXIT.needsPerson : EXIT.done
  },
}

function describe({
  name,
  error,
  retryAt,
  waiting,
  refused,
  delivered,
  deliveries,
}: SinkStatus & Partial<DrainReport>): string[] {
  const sent = delivered === undefined || deliveries ? '' : `delivered ${plural(delivered, 'slice')}; `
  return [
    ...(deliveries ?? []).flatMap(({ documentId, tags, content }) => [
      `--- ${[documentId, ...tags].join('  ')}`,
      ...content.split('\n'),
      '',
    ]),
    `${name}: ${sent}${plural(waiting.messages, 'message')} and ${plural(waiting.slices, 'cut slice')} waiting, in ${plural(waiting.sessions, 'session')}.`,
    ...(retryAt ? [`  Paused until ${time(retryAt)} UTC. ${error}`] : []),
    ...refused.map(({ slice, reason }) => `  Refused: ${slice} (${reason})`),
  ]
}
