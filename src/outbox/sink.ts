import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '../model/journal-error.js'
import type { SinkSettings } from './settings.js'

/**
 * A slice of a session, or one part of a long slice, formatted and with its secrets masked.
 *
 * These are never sent:
 *
 * - What was appended or revised while the session, or a subagent's parent, was `private`. For a synced file that means
 *   the time of the sync.
 * - Deleted sessions, a fork's copies, and compactions' summaries.
 * - Messages that were rewound before their cut, though a `clear` withholds nothing. A later switch of branch sends
 *   nothing, and neither does a revision of a message that is already cut.
 * - What was pulled from another machine, since its sinks deliver that. A message that two machines each stored before
 *   they met goes to the sinks of both.
 * - Reasoning, media, the character U+0000, and recalled `<hindsight_memories>` and `<relevant_memories>`.
 */
export interface Delivery {
  /**
   * Store under it, replacing what is there. It is the slice's id, with `-p{i}of{n}` on the parts of one over 33,000
   * characters, and `-v…` where its ends reuse the ids of rewound messages.
   */
  documentId: string
  /** A UUID that is the same in every attempt at this delivery, and in no other. */
  deliveryId: string
  sessionId: string
  content: string
  timestamp: string
  tags: string[]
  /**
   * The settings' own, with `retained_at`, `message_count` and `session_id`. The last user message with a `<channel
   * chat_id="…" message_thread_id="…">` envelope adds `chat_id`, `thread_id` and `topic_alias`, and the tags `chat:`,
   * `thread:` and `topic:`.
   */
  metadata: Record<string, string>
}

/**
 * Somewhere that turns are delivered to. One process at a time calls it. Opening a journal waits for a program's own
 * sinks no longer than its reconciliation budget.
 *
 * | what happens | the outbox |
 * |---|---|
 * | an outage, a time-out, a wrong token, or a reply that is malformed, empty or over 1 MiB | pauses the sink. It backs off with jitter for up to 5 minutes, and obeys `Retry-After`. A `drain` gives up after four failures in a row. |
 * | HTTP 400, 413 or 422, a `SinkError` with `refused`, or eight with `suspect` | sets the slice aside, where `status` and `audit` show it, and goes on |
 * | a kill | sends the slice again under the same ids |
 */
export interface Sink {
  /** Its place in each session is kept under this name. Letters, digits, `-` and `_`. */
  name: string
  settings?: SinkSettings
  /**
   * Resolves only once the delivery is stored. It may be called again for one that is.
   * Any failure pauses the sink and is tried again, except a `SinkError` with `refused`.
   */
  deliver(delivery: Delivery, signal: AbortSignal): Promise<void>
}

export class SinkError extends Error {
  override readonly name = 'SinkError'
  /** The service will never take this content. The slice is set aside, and the others go on. */
  readonly refused: boolean
  /** The service asked to be left alone for this long. */
  readonly retryAfterMs: number | undefined
  /** The content may be the cause. After many such failures of one slice, it counts as refused. */
  readonly suspect: boolean

  constructor(
    message: string,
    {
      refused = false,
      suspect = false,
      retryAfterMs,
    }: Partial<Pick<SinkError, 'refused' | 'suspect' | 'retryAfterMs'>> = {},
  ) {
    super(message)
    this.refused = refused
    this.suspect = suspect
    this.retryAfterMs = retryAfterMs
  }
}

/** Whatever the sink does wrong is a `SinkError`, also when it never answers. */
export async function callWithin(
  sink: Sink,
  delivery: Delivery,
  timeoutMs: number,
  { signal: callerSignal, ref }: { signal: AbortSignal; ref: boolean },
): Promise<void> {
  const done = new AbortController()
  const signal = AbortSignal.any([callerSignal, done.signal])
  const late = sleep(timeoutMs, undefined, { signal, ref }).then(() =>
    Promise.reject(new SinkError(`It did not confirm within ${timeoutMs} ms.`)),
  )
  try {
    await Promise.race([late, sink.deliver(delivery, signal)])
  } catch (error) {
    throw error instanceof SinkError ? error : new SinkError(messageOf(error))
  } finally {
    late.catch(() => undefined)
    done.abort()
  }
}
