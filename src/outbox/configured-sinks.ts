import { sinkNameOf } from '../../projections/sinks.js'
import { listWatermarks } from '../../projections/watermarks.js'
import { check, checkOptions, is } from '../model/check.js'
import type { Registration } from '../model/event.js'
import { invalidInput } from '../model/journal-error.js'
import type { Database } from '../model/projection.js'
import { checkSinkName, resolveSettings, SETTING_RULES, type Settings, type SinkSettings } from './settings.js'
import type { Sink } from './sink.js'
import { hindsight } from './sinks/hindsight.js'
import { DEFAULT_VARIABLE, webhook } from './sinks/webhook.js'

/** A sink that is kept in the journal, so that any process can deliver to it. */
export interface SinkOptions extends SinkSettings {
  /** The service's URL, which is stored: one of these two. Hindsight needs `bank` too. */
  hindsight?: string
  webhook?: string
  /** The environment variable that holds Hindsight's token, or the webhook's signing secret. Its value is never stored. */
  tokenEnv?: string
}

/** A sink, ready for use. */
export interface ConfiguredSink {
  sink: Sink
  settings: Settings
  /** Messages that were first seen up to here are not sent. */
  from: number
  /** For a sink that the journal keeps, the position of the event that made it as it is. */
  addedAt?: number
}

export function sinkFrom(name: string, options: SinkOptions): Sink {
  checkOptions(options, { ...SETTING_RULES, hindsight: is.text, webhook: is.text, tokenEnv: is.text })
  const { hindsight: hindsightUrl, webhook: webhookUrl, ...rest } = options
  if (hindsightUrl !== undefined && webhookUrl === undefined)
    return hindsight({ name, url: hindsightUrl, ...rest, bank: rest.bank as string })
  if (webhookUrl !== undefined && hindsightUrl === undefined) return webhook({ name, url: webhookUrl, ...rest })
  throw invalidInput('A sink needs the URL of either hindsight or a webhook. There is no default.')
}

export function configureSink(sink: Sink, from = 0): ConfiguredSink {
  checkSinkName(sink?.name)
  check("A sink's deliver", sink.deliver, is.function)
  return { sink, settings: resolveSettings(sink.settings), from }
}

/** The environment variables that the journal's own sinks read. */
export async function tokenVariables(db: Database): Promise<string[]> {
  return (await listWatermarks<Registration>(db, 'outbox')).flatMap(({ detail }) => {
    const { tokenEnv, webhook: url }: SinkOptions = detail.options
    return tokenEnv ?? (url === undefined ? [] : DEFAULT_VARIABLE)
  })
}

/** The journal's own sinks, and this program's, which win where a name is in both. */
export async function listSinks(db: Database, own: readonly ConfiguredSink[]): Promise<ConfiguredSink[]> {
  const stored = (await listWatermarks<Registration>(db, 'outbox')).filter(
    (row) => !own.some(({ sink }) => sink.name === sinkNameOf(row)),
  )
  return [
    ...own,
    ...stored.map((row) => ({
      ...configureSink(sinkFrom(sinkNameOf(row), row.detail.options), row.detail.from),
      addedAt: row.position,
    })),
  ]
}
