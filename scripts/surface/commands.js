import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import { readJsonShapes } from './json-shapes.js'

const CONTENTS = `
  export { EXIT_MEANINGS } from './command.js'
  export { COMMAND_GROUPS, COMMANDS } from './commands/commands.js'
  export { createProgram } from './create-program.js'
  export { FILTER_OPTIONS, PAGE_OPTIONS } from './flags.js'`

/** The commands' own definitions and parser, and the shapes of each one's JSON by its name. */
export async function readCommands(root) {
  // Checkouts may share their packages, and with them this folder.
  const outfile = join(root, `node_modules/.cache/session-journal/program-${process.pid}.mjs`)
  const stdin = { contents: CONTENTS, resolveDir: join(root, 'src/cli') }
  await build({ stdin, outfile, bundle: true, format: 'esm', platform: 'node', packages: 'external' })
  const cli = await import(pathToFileURL(outfile)).finally(() => rmSync(outfile))
  const shapes = new Map(readJsonShapes(root).map((shape, nth) => [cli.COMMANDS[nth].name, shape]))
  return { ...cli, program: cli.createProgram(() => {}), shapes }
}

const choicesOf = ({ argChoices }) => (argChoices ? ` (${argChoices.join(', ')})` : '')

export function operandOf(argument, choices = '') {
  const name = `${argument.name()}${argument.variadic ? '...' : ''}${choices}`
  return argument.required ? `<${name}>` : `[${name}]`
}

export function describeCommands({ program, COMMANDS, shapes }) {
  return [program, ...program.commands].flatMap((parser) => {
    const name = parser.name()
    const needsPerson = COMMANDS.find((command) => command.name === name)?.needsPerson
    return [
      [name, ...parser.registeredArguments.map((argument) => operandOf(argument, choicesOf(argument)))].join(' '),
      ...parser.options.map((option) => `  ${option.flags}${choicesOf(option)}${option.mandatory ? ', required' : ''}`),
      ...(shapes.get(name) ?? []).map((shape) => `  json: ${shape}`),
      ...(needsPerson ? [`  exits with 3 if ${needsPerson}`] : []),
    ]
  })
}

export const describeExitCodes = ({ EXIT_MEANINGS }) => Object.entries(EXIT_MEANINGS).map((entry) => entry.join(' '))
