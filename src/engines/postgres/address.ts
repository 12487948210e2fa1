import { isName } from '../../model/check.js'
import { invalidInput } from '../../model/journal-error.js'

const DEFAULT_SCHEMA = 'session_journal'
const URL_PARTS = /^postgres(?:ql)?:\/\/(?:([^/?#]*)@)?([^/?#@]*)(\/[^?#@&;=]*)?(?:\?([^#@]*))?$/i
const HOST = /^(\[[\da-f:.]+\]|[\w.%-]*)(:\d{1,5})?$/i

export interface Address {
  /** One URL for each host. They hold the password, so they go to the driver and nowhere else. */
  urls: string[]
  schema: string
  /** For messages. */
  location: string
}

/** Reads `postgres://user:password@host1,host2/database?schema=name`. Its errors never repeat the URL. */
export function readAddress(target: string, schemaOption: string | undefined): Address {
  const [matched, login, hosts = '', path = '', query] = URL_PARTS.exec(target) ?? []
  if (!matched || !hosts.split(',').every((host) => HOST.test(host))) {
    throw invalidInput(
      'The URL is not of the form postgres://user:password@host:port/database. Percent-encode any @, /, ? or # in a password.',
    )
  }
  const parameters = new URLSearchParams(query)
  const schema = schemaOption ?? parameters.get('schema') ?? DEFAULT_SCHEMA
  if (!isName(schema) || Buffer.byteLength(schema) > 63 || schema.startsWith('pg_') || schema === '$user') {
    throw invalidInput(
      'A schema is named by 1 to 63 bytes of text, with no control characters, that do not start with pg_.',
    )
  }
  parameters.delete('schema')
  const user = login?.split(':')[0]
  return {
    urls: hosts.split(',').map((host) => `postgres://${login ? `${login}@` : ''}${host}${path || '/'}?${parameters}`),
    schema,
    location: `postgres://${user ? `${user}@` : ''}${hosts}${path}?schema=${encodeURIComponent(schema)}`,
  }
}
