import { ensure } from '../../model/ensure.js'
import { asText, type JsonObject } from '../../model/json.js'
import type { Note } from './change.js'
import type { Survey } from './survey.js'

/** Keeps a file's records chained by `parentUuid` while answers are put in, and if it may, bridges the gaps. */
export class Chain {
  readonly #survey: Survey
  readonly #joins: boolean
  /** The last record so far of the main thread, and of the sidechains that old files have in between. */
  readonly #tips = new Map<boolean, string>()
  /** For a detached record, the tip from before anything named it. A later tip could be its own descendant. */
  readonly #anchors = new Map<string, string | null>()
  readonly #answers = new Map<string, string>()

  constructor(survey: Survey, joins: boolean) {
    this.#survey = survey
    this.#joins = joins
  }

  /** Takes the next record, and gives it with the parent that it should have. */
  link(record: JsonObject, note: Note): JsonObject {
    const [uuid, parent] = [asText(record.uuid), asText(record.parentUuid)]
    if (uuid === undefined) return record
    const { lost, detached } = this.#survey
    const thread = record.isSidechain === true
    const tip = this.#tips.get(thread) ?? null
    const anchor = detached.has(uuid) ? ensure(this.#anchors, uuid, () => tip) : tip
    this.#tips.set(thread, uuid)
    if (parent === undefined) return record
    if (detached.has(parent)) ensure(this.#anchors, parent, () => anchor)

    const isJoined = this.#joins && lost.has(`record ${parent}`)
    const before = isJoined ? anchor : parent
    const parentUuid = (before && this.#answers.get(before)) ?? before
    if (isJoined)
      note('missing_parent', `Its parent ${parent} is not in the file. It now follows ${parentUuid ?? 'nothing'}.`)
    else if (parentUuid !== parent) note('unanswered_tool_call', `It now follows the added result ${parentUuid}.`)
    return parentUuid === parent ? record : { ...record, parentUuid }
  }

  /** Puts an answer between its call and that record's children. */
  insert({ uuid, parentUuid }: JsonObject): void {
    if (typeof uuid === 'string' && typeof parentUuid === 'string') this.#answers.set(parentUuid, uuid)
  }
}
