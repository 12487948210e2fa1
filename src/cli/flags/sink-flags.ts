import { Option } from 'commander'
import type { Role, SinkOptions } from '../../index.js'
import { readAge } from '../../model/age.js'
import { defined } from '../../model/json.js'
import { parseEach, parseInteger, parsePair, parseText } from './parse-value.js'

export interface SinkFlags
  extends Pick<
    SinkOptions,
    'hindsight' | 'webhook' | 'bank' | 'tokenEnv' | 'turns' | 'overlap' | 'roles' | 'userId' | 'rate' | 'metadata'
  > {
  fromNow?: boolean
  toolCalls: boolean
  tag?: string[]
  topic?: Record<string, string>
  idle?: number
  timeout?: number
}

const option = <T>(flags: string, purpose: string, parse: (text: string, earlier: T) => T): Option =>
  new Option(flags, `add: ${purpose}`).argParser(parse)

export const SINK_OPTIONS = [
  option('--hindsight <url>', "Hindsight's server", parseText),
  option('--bank <id>', 'its memory bank', parseText),
  option('--webhook <url>', 'or a webhook', parseText),
  option('--token-env <name>', 'the variable that holds the token or signing secret', parseText),
  new Option('--from-now', 'add: skip the history'),
  option('--turns <n>', 'new human turns in a slice (default: 3)', parseInteger(1)),
  option('--overlap <n>', 'earlier turns that it repeats (default: 0)', parseInteger(0)),
  option('--idle <age>', "when a session's last turns go out (default: 5m)", (text) =>
    Math.ceil(readAge('--idle', text)),
  ),
  option('--roles <list>', 'whose messages are sent (default: user,assistant)', (text) => text.split(',') as Role[]),
  new Option('--no-tool-calls', 'add: leave tool calls and their results out'),
  option('--tag <template>', 'such as session:{session_id}; may be repeated', parseEach),
  option('--metadata <name=template>', 'may be repeated', parsePair),
  option('--topic <thread=name>', "a name for a chat's thread; may be repeated", parsePair),
  option('--user-id <id>', 'the value of {user_id}', parseText),
  option('--rate <n>', 'deliveries a minute, at most (default: 600)', parseInteger(1)),
  option('--timeout <age>', 'for one delivery (default: 10m)', (text) => Math.ceil(readAge('--timeout', text))),
]

export function sinkOptionsOf(flags: SinkFlags): SinkOptions & { fromNow?: boolean } {
  const { hindsight, webhook, bank, tokenEnv, turns, overlap, roles, userId, rate, metadata, fromNow } = flags
  const renamed = {
    tags: flags.tag,
    topics: flags.topic,
    idleMs: flags.idle,
    timeoutMs: flags.timeout,
    toolCalls: flags.toolCalls ? undefined : false,
  }
  return defined({
    hindsight,
    webhook,
    bank,
    tokenEnv,
    turns,
    overlap,
    roles,
    userId,
    rate,
    metadata,
    fromNow,
    ...renamed,
  })
}
