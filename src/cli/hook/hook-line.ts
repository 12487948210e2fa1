/** The command line of a hook that an agent runs. */
export interface HookLine {
  /** Empty where the flag has no value. */
  journal?: string
  /** Whatever else was given. */
  extras: string[]
}

/** What only a person types. */
const FOR_A_PERSON = ['install', 'uninstall', '--help', '-h']

/** Reads any line that may be a hook's, however wrong: the usual answer to wrong usage would block the agent. */
export function readHookLine(args: string[]): HookLine | undefined {
  if (!args.includes('hook')) return undefined
  let journal: string | undefined
  const rest: string[] = []
  for (const [index, arg] of args.entries()) {
    if (arg === '--journal') journal = args[index + 1] ?? ''
    else if (arg.startsWith('--journal=')) journal = arg.slice('--journal='.length)
    else if (args[index - 1] !== '--journal' && arg !== '--json') rest.push(arg)
  }
  const command = rest.find((arg) => !arg.startsWith('-'))
  if (rest.some((arg) => FOR_A_PERSON.includes(arg)) || (command ?? 'hook') !== 'hook') return undefined
  // With no command left, `--journal $UNSET hook` has taken it for its value.
  return { journal: command ? journal : '', extras: rest.filter((arg) => arg !== 'hook') }
}
