import type { Message } from '../../model/message.js'
import type { Exporter } from './exporter.js'
import { visibleJson } from './visible-text.js'

/** One document, `{ session, messages }`, with a message on each line. */
export const json: Exporter<Message> = {
  kinds: ['message'],
  itemsOf: ({ message }) => [message],
  head: (session) => `{"session":${visibleJson(session)},"messages":[`,
  item: (message, previous) => `${previous ? ',' : ''}\n${visibleJson(message)}`,
  foot: () => '\n]}\n',
}
