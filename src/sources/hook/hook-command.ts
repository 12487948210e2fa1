import { shellWord } from '../../model/shell-word.js'

/** What a hook or the service runs. Every path is whole, because it runs in another folder, and with another PATH. */
export interface Program {
  node: string
  script: string
  journal: string
}

/** Where one agent's hook is set up. */
export interface HookPlace {
  /** The file to name to the person. */
  path: string
  /** Has the agent run a shell command at each point where a transcript may have grown. Says whether anything changed. */
  install(command: string): Promise<boolean>
  uninstall(): Promise<boolean>
  /** Whether any command of ours is there, however damaged its file. */
  isMarked(): boolean
  /** Reads those of our commands that are meant. Throws if a file cannot be read. */
  inspect(isMeant: (command: string) => Promise<boolean>): Promise<InstalledHook>
}

export interface InstalledHook {
  commands: string[]
  /** Why the agent does not run them. */
  whyOff?: string
  /** How it falls short of what an install would write now. */
  gap?: string
  /** It is what version 0.1 installed, and does all that it did then. */
  isFormer?: boolean
}

/** A comment to the shell. It tells our commands from the user's, wherever the program has moved since. */
export const MARK = ' # session-journal'

/** Some agents expand `$NAME` in their settings, inside quotes too. An empty pair of quotes breaks the name up. */
const word = (text: string): string => shellWord(text).replaceAll('$', () => "$''")

export function commandOf(program: Program, agent: string): string {
  return withFallbacks(program, `hook --journal ${word(program.journal)} --agent ${word(agent)}`, word)
}

/** Removing a Node often removes the packages that it installed, so either path falls back on the PATH. */
export function withFallbacks({ node, script }: Program, args: string, quote: (text: string) => string): string {
  return [
    `test -f ${quote(script)} || exec session-journal ${args}`,
    `test -x ${quote(node)} || exec node ${quote(script)} ${args}`,
    `exec ${quote(node)} ${quote(script)} ${args}`,
  ].join('; ')
}

const WORD = /(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\]){1,10000}/g
const QUOTED = /'([^']*)'|"([^"]*)"|\\(.)/g

/** Reads a command of `commandOf`, or of version 0.1, which had only its last part. */
export function programOf(command: string): Program | undefined {
  const words = (command.match(WORD) ?? []).map((text) => text.replace(QUOTED, '$1$2$3'))
  const at = words.lastIndexOf('--journal')
  const [node, script, name, , journal] = words.slice(at - 3)
  return at >= 3 && node && script && name === 'hook' && journal ? { node, script, journal } : undefined
}
