import { hostname } from 'node:os'

export function thisHost(): string {
  return process.env.SESSION_JOURNAL_HOST || hostname()
}
