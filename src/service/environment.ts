import { isAbsolute, resolve } from 'node:path'
import type { Agent } from '../agents/agent.js'
import { withoutPassword } from '../model/journal-name.js'
import { isBucket } from '../recovery/places/place.js'
import { isInside } from '../sources/paths.js'
import { pathsOf } from '../sources/scan/roots.js'
import type { Environment } from './launcher.js'

/** What the journal reaches beyond this machine's disk. */
export interface Connections {
  remote?: string
  /** The variables that hold its sinks' tokens. */
  tokens: string[]
}

const GENERAL = ['HOME', 'XDG_DATA_HOME', 'SESSION_JOURNAL_HOST', 'NODE_EXTRA_CA_CERTS']
/** These serve only to find the program again after an upgrade. */
export const FOR_FALLBACK = ['PATH', 'SHELL']

const S3_LOGIN = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN']
const POSTGRES = ['PGHOST', 'PGPORT', 'PGUSER', 'PGDATABASE', 'PGPASSWORD', 'PGPASSFILE', 'PGSSLMODE']

const current = (names: readonly string[]): Environment =>
  Object.fromEntries(names.map((name) => [name, process.env[name] || null]))

/** As much of this shell's environment as `watch --discover` needs to see what a command here sees. */
export function environmentFor(
  agents: readonly Agent[],
  target: string,
  connections: Connections,
  earlier: Environment = {},
): Environment {
  const environment = { ...current(GENERAL), ...agentsVariables(agents) }
  // A Windows task gets the user's own PATH.
  if (process.platform !== 'win32') Object.assign(environment, current(FOR_FALLBACK))
  return { ...environment, ...credentialsFor(target, connections, earlier) }
}

/** Only those that the journal has a use for. A shell that lacks one leaves the earlier one in place. */
export function credentialsFor(target: string, { remote, tokens }: Connections, earlier: Environment): Environment {
  const groups = tokens.map((name) => [name])
  if (remote) groups.push(['SESSION_JOURNAL_KEY'])
  if (remote && isBucket(remote)) groups.push(S3_LOGIN, ['AWS_REGION'], ['AWS_ENDPOINT_URL'])
  const credentials: Environment = {}
  if (target.includes('://')) {
    groups.push(...POSTGRES.map((name) => [name]))
    credentials.SESSION_JOURNAL = withoutPassword(target) === target ? (earlier.SESSION_JOURNAL ?? null) : target
  }
  for (const group of groups) {
    const from = group.some((name) => process.env[name]) ? process.env : earlier
    for (const name of group) credentials[name] = from[name] || null
  }
  return credentials
}

/** The variables that the agents' folders depend on. They are found by asking, since settings can name any. */
function agentsVariables(agents: readonly Agent[]): Environment {
  const { env } = process
  const names = new Set<string>()
  let paths: string[]
  process.env = new Proxy(env, {
    get(_, name: string): string | undefined {
      if (typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name)) names.add(name)
      return env[name]
    },
  })
  try {
    paths = agents.flatMap(pathsOf)
  } finally {
    process.env = env
  }
  const variables = current([...names].sort())
  // The service runs in another folder.
  for (const [name, value] of Object.entries(variables))
    if (value && !isAbsolute(value) && paths.some((path) => isInside(path, resolve(value))))
      variables[name] = resolve(value)
  return variables
}
