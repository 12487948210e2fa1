import { operandOf } from '../surface/commands.js'
import { VARIABLES } from '../surface/variables.js'
import { anchorOf, code, page, table } from './markdown.js'

const CONVENTIONS = `\
- Both flags go before or after the command. \`session-journal help <command>\` prints a command's part of this page.
- The default journal is \`session-journal/journal.db\` in the data folder: \`$XDG_DATA_HOME\` where that is set, else
  \`~/.local/share\` on Linux, \`~/Library/Application Support\` on macOS and \`%LOCALAPPDATA%\` on Windows.
- Advice to run a command names any other journal, without its password. \`$SESSION_JOURNAL\` supplies that if it has the same URL.
- Only \`setup\`, \`service install\`, \`sync\`, \`watch\`, \`hook\`, \`serve\`, \`remote add\` and \`outbox add\` create the journal.
  Commands that only read, and the dry runs of \`erase\`, \`prune\`, \`offload\`, \`handover\` and \`outbox drain\`, open it
  read-only, and answer as of the last sync.
- An \`<id>\` is a session's id, or a start of it that no other session shares. Times are in UTC. An \`<age>\` is a number and
  \`s\`, \`m\` (minutes), \`h\`, \`d\`, \`w\` or \`y\`.
- The commands under [Organise](#organise), \`fork\`, \`purge\` and \`prune\` change the journal, and never an agent's files.
  Repeating one does nothing, except for \`fork\`. An id that fails does not stop the others, and makes the exit code 1.
  Their JSON has one item for each id; only an item that is done has the command's own fields.
- Warnings and the progress bar go to stderr. Ctrl-C stops long work and keeps what is committed.
- With \`--json\`, a failure prints \`{ "error": { "code", "message" } }\`, and the code of wrong usage is \`invalid_input\`.
  A list or transcript that fails half-way ends with \`error\` as its last field.
- Control and bidirectional characters are printed as escapes, such as \`\\u001b\`, so a transcript cannot drive the terminal.`

const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`

function meaningOf({ description, argChoices, defaultValue, mandatory }) {
  return [
    `${description}${argChoices ? `: ${argChoices.map(code).join(', ')}` : ''}`,
    defaultValue !== undefined && ` (default: ${defaultValue})`,
    mandatory && '; required',
  ]
    .filter(Boolean)
    .join('')
}

const optionRows = (options) => options.map((option) => [code(option.flags), meaningOf(option)])

function describeJson(shapes) {
  const types = new Set(shapes.join().match(/(?<!["\w])[A-Z]\w+/g))
  const links = [...types].map((name) => `[${name}](library.md#${anchorOf(name)})`)
  return (
    shapes.length > 0 && `JSON: ${shapes.map(code).join(' or ')}.${types.size > 0 ? ` See ${links.join(', ')}.` : ''}`
  )
}

function section({ name, summary, details, needsPerson, examples, arguments: operands = [], options = [] }, cli) {
  const shared = Object.entries({
    '[filters](#filters)': cli.FILTER_OPTIONS,
    '[paging flags](#paging)': cli.PAGE_OPTIONS,
  })
  const taken = shared.filter(([, group]) => group.every((option) => options.includes(option)))
  const own = options.filter((option) => !taken.some(([, group]) => group.includes(option)))
  return [
    `### ${name}`,
    `${code([name, ...operands.map((operand) => operandOf(operand))].join(' '))}: ${summary}.`,
    ['```sh', ...examples.map(([line, purpose]) => `session-journal ${line}  # ${purpose}`), '```'].join('\n'),
    details,
    table(['Takes', 'Meaning'], [...operands.map((one) => [code(operandOf(one)), meaningOf(one)]), ...optionRows(own)]),
    taken.length > 0 && `It takes the ${taken.map(([link]) => link).join(' and the ')}.`,
    needsPerson && `It exits with 3 if ${needsPerson}.`,
    describeJson(cli.shapes.get(name)),
  ]
}

export function commandsPage(cli) {
  const groups = Object.entries(cli.COMMAND_GROUPS)
  const flags = (options) => table(['Flag', 'Meaning'], optionRows(options))
  const linksTo = (commands) => commands.map(({ name }) => `[${name}](#${name})`).join(', ')
  return page('Command line', [
    table(
      ['Task', 'Commands'],
      groups.map(([task, commands]) => [task, linksTo(commands)]),
    ),
    '## Every command',
    flags(cli.program.options.filter(({ long }) => long !== '--version')),
    CONVENTIONS,
    '## Exit codes',
    table(
      ['Code', 'Meaning'],
      Object.entries(cli.EXIT_MEANINGS).map(([exit, meaning]) => [exit, sentence(meaning)]),
    ),
    'Each command that can exit with 3 says when, and a failure outranks that. Other warnings leave the code at 0.',
    groups.map(([task, commands]) => [`## ${task}`, commands.map((command) => section(command, cli))]),
    ['## Filters', flags(cli.FILTER_OPTIONS)],
    ['## Paging', flags(cli.PAGE_OPTIONS)],
    '## Variables',
    Object.entries(VARIABLES).map(([group, rows]) =>
      table(
        [group, 'Meaning'],
        rows.map(([names, meaning]) => [names.split(' ').map(code).join(', '), meaning]),
      ),
    ),
  ])
}
