/** One word of a command: as `shellWord` writes it, or a placeholder. A full stop or a capital ends the command. */
const WORD = String.raw`(?:'[^']*'(?:\\''[^']*')*|<[^>]*>|(?![A-Z][a-z]* )[\w@%+:,./-]*[\w@%+/-](?= |$|[.,](?: |$)))`

/** `salvage` and `replay` name their own files. */
const COMMAND = new RegExp(String.raw`\b[Rr]un:? session-journal(?! salvage| replay)(?: ${WORD})+`, 'gm')

/** Adds the journal's flag to each command in a text that is introduced as "Run: session-journal …". */
export function withFlag(text: string, flag: string | undefined): string {
  if (!flag) return text
  return text.replace(COMMAND, (command) => (command.includes(' --journal ') ? command : `${command} ${flag}`))
}

/** The sentences before the first that advises such a command. */
export function withoutCommands(text: string): string {
  const command = text.search(COMMAND)
  return command < 0 ? text : text.slice(0, text.lastIndexOf('. ', command) + 1)
}

const ADVISING = ['message', 'recommendation', 'error', 'reasons']

/** Applies `withFlag` in place, to an error or to the messages of a report. Never give it a transcript. */
export function addFlag<T>(report: T, flag: string | undefined, isAdvice = false): T {
  if (!flag || typeof report !== 'object' || report === null) return report
  const fields = report as Record<string, unknown>
  for (const key of report instanceof Error ? ['stack', 'message'] : Object.keys(report)) {
    const [value, advises] = [fields[key], isAdvice || report instanceof Error || ADVISING.includes(key)]
    if (typeof value !== 'string') addFlag(value, flag, key === 'reasons')
    else if (advises && withFlag(value, flag) !== value) fields[key] = withFlag(value, flag)
  }
  return report
}
