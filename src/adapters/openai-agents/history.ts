import type { AppendOptions, Journal, Message, Session, Usage } from '../../index.js'
import { changeSession } from '../change-session.js'
import { hasCode, KeyedSession, routeKey } from '../keyed-session.js'
import type { ItemRecord } from './item-record.js'
import { CLEARED, type Operation, readOperations, wasApplied } from './operations.js'

const format = 'openai-agents'

/** Gives the history as it should be. Records that stay must be the same objects. It may be called several times. */
export type Edit = (records: ItemRecord[]) => ItemRecord[]

/** The items under one id. Each change is one commit, and calls take effect in the order in which they were made. */
export class History {
  readonly #keyed: KeyedSession
  #last: Promise<unknown> = Promise.resolve()

  constructor(journal: Journal, id: string) {
    this.#keyed = new KeyedSession(journal, {
      route: routeKey(format, id),
      id,
      adopts: (info) => info.messageCount === 0 || info.format === format,
    })
  }

  read(): Promise<ItemRecord[]> {
    return this.#inTurn(async () => recordsOf((await (await this.#keyed.find())?.context()) ?? []))
  }

  append(records: ItemRecord[], usage?: Usage): Promise<void> {
    return this.#inTurn(async () => {
      if (records.length > 0) await (await this.#keyed.open()).append(records, { format, usage })
    })
  }

  /** The earlier items leave the history, and stay in the transcript. */
  compact(summary: ItemRecord[], usage?: Usage): Promise<void> {
    return this.#inTurn(async () => {
      await (await this.#keyed.open()).compact({ summary, format, usage })
    })
  }

  /** An edit that is an `operation` is made only once. */
  edit(edit: Edit, { usage, operation }: { usage?: Usage; operation?: Operation } = {}): Promise<void> {
    return this.#inTurn(async () => {
      // An edit that fails or does nothing must not leave an empty session behind.
      if (!(await this.#keyed.find()) && edit([]).length === 0 && !operation) return
      const session = await this.#keyed.open()
      await changeSession(session, async (guard) => {
        const messages = await session.context()
        // Asked second, or another process's repeat of the operation could pass for a history that does not match.
        if (operation && (await wasApplied(session, operation))) return
        const before = recordsOf(messages)
        const after = edit(before)
        const kept = before.findIndex((record, index) => record !== after[index])
        const added = [...after.slice(kept < 0 ? before.length : kept), ...(operation ? [{ operation }] : [])]
        const from = kept === 0 ? await firstMessage(session) : messages[kept]
        await replaceFrom(session, from, added, { ...guard, usage })
      })
    })
  }

  clear(): Promise<void> {
    return this.#inTurn(async () => {
      const session = await this.#keyed.find()
      if (!session) return
      await changeSession(session, async (guard) => {
        if ((await readOperations(session)).length === 0) await session.clear(guard)
        else await replaceFrom(session, await firstMessage(session), [CLEARED], guard)
      })
    })
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    // If the session is deleted under the work, the id leads to a new one.
    const again = (error: unknown): Promise<Result> =>
      hasCode(error, 'session_deleted') ? work() : Promise.reject(error)
    const result = this.#last.then(work).catch(again)
    this.#last = result.catch(() => undefined)
    return result
  }
}

function recordsOf(messages: Message[]): ItemRecord[] {
  return messages.map(({ raw }) => raw as ItemRecord)
}

/** It may be a compacted one, which would come back if only its summary were rewound. */
async function firstMessage(session: Session): Promise<Message | undefined> {
  return (await session.transcript({ limit: 1 })).items[0]
}

async function replaceFrom(
  session: Session,
  from: Message | undefined,
  records: object[],
  options: AppendOptions,
): Promise<void> {
  if (from) await session.rewind({ ...options, format, from: from.id, append: records })
  else if (records.length > 0) await session.append(records, { ...options, format })
}
