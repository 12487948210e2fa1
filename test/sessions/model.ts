/** What a journal must do, as plainly as it can be said. Each method gives the error code that the call must fail with. */
export class Model {
  sessions = new Map()
  routes = new Map()

  #open(id, allowed) {
    const status = this.sessions.get(id)?.status ?? 'new'
    if (!allowed.includes(status)) {
      throw { new: 'session_not_found', archived: 'session_archived' }[status] ?? 'session_deleted'
    }
    if (status === 'new')
      this.sessions.set(id, { status: 'active', messages: [], tags: [], metadata: {}, spent: new Map() })
    return this.sessions.get(id)
  }

  #find(session, id) {
    const index = session.messages.findLastIndex((message) => message.id === id && message.state !== 'rewound')
    if (index < 0) throw 'message_not_found'
    return index
  }

  append(id, records) {
    const { messages, spent } = this.#open(id, ['new', 'active'])
    for (const record of records) {
      const known = messages.findLast((message) => message.id === record.id && message.state !== 'rewound')
      if (JSON.stringify(known?.raw) === JSON.stringify(record)) continue
      const message = known ?? { id: record.id, state: 'active' }
      if (!known) messages.push(message)
      message.raw = record
      if (record.usage) spent.set(message, record.usage.outputTokens)
    }
  }

  rewind(id, from, records) {
    const session = this.#open(id, ['active'])
    const removed = session.messages.slice(this.#find(session, from))
    for (const message of removed) message.state = 'rewound'
    for (const message of session.messages) {
      if (message.state === 'compacted' && removed.includes(message.summary)) message.state = 'active'
    }
    this.append(id, records)
  }

  clear(id) {
    if (this.sessions.has(id)) for (const message of this.#open(id, ['active']).messages) message.state = 'rewound'
  }

  compact(id, record, keepFrom) {
    const session = this.#open(id, ['active'])
    const at = keepFrom === undefined ? session.messages.length : this.#find(session, keepFrom)
    if (session.messages[at] && session.messages[at].state !== 'active') throw 'invalid_input'
    const stays = ({ id, state }) => id === record.id && state !== 'rewound'
    if (session.messages.slice(at).some(stays)) throw 'invalid_input'
    const summary = { id: record.id, state: 'active', raw: record }
    for (const message of session.messages.slice(0, at)) {
      if (message.state === 'active') Object.assign(message, { state: 'compacted', summary })
    }
    session.messages.splice(at, 0, summary)
  }

  fork(id, forkId, at) {
    const parent = this.#open(id, ['active', 'archived'])
    const end = at === undefined ? parent.messages.length : this.#find(parent, at) + 1
    if (this.sessions.has(forkId)) throw 'session_exists'
    const originals = parent.messages.slice(0, end).filter(({ state }) => state !== 'rewound')
    const messages = originals.map((message) => ({ ...message }))
    for (const message of messages) {
      message.summary = messages[originals.indexOf(message.summary)]
      if (!message.summary) message.state = 'active'
    }
    this.sessions.set(forkId, { ...parent, status: 'active', archived: false, messages, spent: new Map() })
  }

  update(id, { title, titleSource = 'manual', addTags, removeTags, metadata }) {
    const session = this.#open(id, ['new', 'active', 'archived'])
    if (titleSource === 'manual' || !session.manual) Object.assign(session, { title, manual: titleSource === 'manual' })
    session.tags = [...new Set([...session.tags, ...addTags])].filter((tag) => !removeTags.includes(tag))
    session.metadata = { ...session.metadata, ...metadata }
  }

  archive(id) {
    Object.assign(this.#open(id, ['active', 'archived']), { status: 'archived', archived: true })
  }

  unarchive(id) {
    Object.assign(this.#open(id, ['active', 'archived']), { status: 'active', archived: false })
  }

  delete(id) {
    const session = this.#open(id, ['active', 'archived', 'deleted', 'purged'])
    if (session.status !== 'purged') session.status = 'deleted'
  }

  undelete(id) {
    const session = this.#open(id, ['active', 'archived', 'deleted'])
    session.status = session.archived ? 'archived' : 'active'
  }

  purge(id) {
    this.#open(id, ['active', 'archived', 'deleted', 'purged'])
    this.sessions.set(id, { status: 'purged', messages: [], tags: [], metadata: {}, spent: new Map() })
  }

  switchTo(id, key) {
    this.#open(id, ['active', 'archived'])
    this.routes.set(key, id)
  }
}
