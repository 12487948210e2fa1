import type { MessageRecord, VariantRecord } from './records.js'
import type { StateMessage } from './state-message.js'

interface Shown {
  gist: string
  /** The ref of the record that has its words, and those of all its forms. */
  ref: string
  forms: Set<string>
  /** It came without an id, and no form of it has one yet. */
  nameless: boolean
  /** The root checkpoint whose task wrote it first, if one did. */
  writtenAfter?: string
}

/**
 * Which messages the session shows, in order. LangGraph saves a message as an input or a write before its reducer
 * gives it an id. That first form is the one shown, under its gist, and the later ones are its variants.
 */
export class Transcript {
  readonly #shown = new Map<string, Shown>()
  readonly #idsByOwnId = new Map<string, string>()

  /** Taking the same records a second time changes nothing. */
  add(record: MessageRecord | VariantRecord, after?: string): void {
    if (record.type === 'message') {
      const { id, gist, ref } = record
      const known = this.#shown.get(id)
      const writtenAfter = known ? known.writtenAfter : after
      this.#shown.set(id, { gist, ref, forms: new Set([ref]), nameless: id === gist, writtenAfter })
      return
    }
    const shown = this.#shown.get(record.shownAs)
    shown?.forms.add(record.ref)
    if (!shown || record.ownId === undefined || record.shownAs !== shown.gist) return
    shown.nameless = false
    this.#idsByOwnId.set(record.ownId, record.shownAs)
  }

  /** With no id, all of them. */
  rewind(from?: string): void {
    const ids = [...this.#shown.keys()]
    const start = from === undefined ? 0 : ids.indexOf(from)
    if (start < 0) return
    for (const id of ids.slice(start)) this.#shown.delete(id)
    for (const [ownId, id] of this.#idsByOwnId) if (!this.#shown.has(id)) this.#idsByOwnId.delete(ownId)
  }

  /** The id that it has in the transcript, or would get. */
  idOf(message: StateMessage): string {
    const { ownId } = message
    if (ownId === undefined) return message.gist
    if (this.#shown.has(ownId)) return ownId
    return this.#idsByOwnId.get(ownId) ?? (this.#shown.get(message.gist)?.nameless ? message.gist : ownId)
  }

  shows(id: string, { ref }: StateMessage): boolean {
    return this.#shown.get(id)?.forms.has(ref) ?? false
  }

  /** A variant if the transcript has its words under this id. Otherwise a new message, or a revision. */
  recordFor(id: string, message: StateMessage): MessageRecord | VariantRecord {
    const { ref, gist, ownId } = message
    const shown = this.#shown.get(id)
    if (shown?.gist !== gist) return { type: 'message', id, ref, gist, message: message.json }
    return { type: 'variant', ref, of: shown.ref, shownAs: id, ownId, message: message.withoutWords() }
  }

  /** The first message shown after those that a branch begins with. */
  firstAfter(branch: StateMessage[]): string | undefined {
    const ids = [...this.#shown.keys()]
    const indexes = new Map(ids.map((id, index) => [id, index]))
    let last = -1
    for (const message of branch) {
      const index = indexes.get(this.idOf(message))
      if (index === undefined) break
      last = Math.max(last, index)
    }
    return ids[last + 1]
  }

  /** The first message that overtook a checkpoint which has news. LangGraph saves later writes without waiting for it. */
  firstAhead(checkpointId: string, list: StateMessage[]): string | undefined {
    const ahead = [...this.#shown].find(([, { writtenAfter = '' }]) => writtenAfter >= checkpointId)
    return ahead && list.some((message) => !this.#shown.has(this.idOf(message))) ? ahead[0] : undefined
  }

  /** The first nameless message that is shown ahead of its turn, since one before it in the list is not shown yet. */
  firstTooEarly(list: StateMessage[]): string | undefined {
    const named = new Set<string>()
    let behind = false
    for (const message of list.filter(({ ownId }) => ownId !== undefined)) {
      const id = this.idOf(message)
      const shown = named.has(id) ? undefined : this.#shown.get(id)
      if (behind && shown?.nameless) return id
      if (shown?.nameless) named.add(id)
      behind ||= !shown
    }
    return undefined
  }
}
