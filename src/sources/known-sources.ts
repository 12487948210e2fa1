import { dirname, relative } from 'node:path'
import type { DocumentState, DocumentWatermark } from '../../projections/documents.js'
import type { SourceWatermark } from '../../projections/sources.js'
import { listWatermarks, type WatermarkQuery } from '../../projections/watermarks.js'
import { listSources } from '../log/cache.js'
import type { LogStorage } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import type { Root } from '../model/event.js'
import { type HostScope, isOnThisMachine, type Location } from '../model/source.js'
import { withSlashes } from './paths.js'

export interface KnownRoot extends Root {
  path: string
  /** For a folder that is synced only because it lies beside another: the agent's home, from which its paths count. */
  home?: string
}

type Query = Omit<WatermarkQuery, 'here'>

/** What the journal holds of this machine's files and folders. */
export class KnownSources {
  readonly host: string
  readonly #log: LogStorage & HostScope

  constructor(log: LogStorage & Pick<Log, 'host' | 'hostScope'>) {
    this.host = log.host
    this.#log = log
  }

  isThisHost(host: string | null): boolean {
    return isOnThisMachine(this.#log, host)
  }

  /** The sources that are files of lines or bytes. */
  files(query?: Query): Promise<SourceWatermark[]> {
    return listSources(this.#log, { here: this.#log, ...query })
  }

  /** The source that a path is now. */
  async fileAt(path: string, sessionId?: string): Promise<SourceWatermark | undefined> {
    return latestSource(await this.files({ path }), sessionId)
  }

  /** One for each session in each document. */
  documents(query?: Query): Promise<DocumentWatermark[]> {
    return listWatermarks<DocumentState>(this.#log.db, 'document', { here: this.#log, ...query })
  }

  async roots(query?: Query): Promise<KnownRoot[]> {
    const roots = await listWatermarks<Root>(this.#log.db, 'root', { here: this.#log, ...query })
    return roots.map(({ path, detail }) => ({ path: path as string, ...detail }))
  }

  locationOf(path: string, { path: registered, isFile, home }: KnownRoot): Location {
    const root = home ?? (isFile ? dirname(registered) : registered)
    return { host: this.host, root, path: withSlashes(relative(root, path)) }
  }
}

/** Of several sources at one path, the one of the named session, or else the latest. */
export function latestSource(sources: readonly SourceWatermark[], sessionId?: string): SourceWatermark | undefined {
  return sources.findLast((source) => sessionId === undefined || source.sessionId === sessionId)
}
