import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'

const choicesOf = ({ argChoices }) => (argChoices ? ` (${argChoices.join(', ')})` : '')

function describe(command) {
  const operands = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? '...' : ''}${choicesOf(argument)}`
    return argument.required ? `<${name}>` : `[${name}]`
  })
  const flags = command.options.map(
    (option) => `  ${option.flags}${choicesOf(option)}${option.mandatory ? ', required' : ''}`,
  )
  return [[command.name(), ...operands].join(' '), ...flags]
}

/** From the command's own parser. */
export async function describeCommands(root) {
  const outfile = join(root, 'node_modules/.cache/session-journal/program.mjs')
  const entryPoints = [join(root, 'src/cli/create-program.ts')]
  await build({ entryPoints, outfile, bundle: true, format: 'esm', platform: 'node', packages: 'external' })
  const program = (await import(pathToFileURL(outfile))).createProgram(() => {})
  return [program, ...program.commands].flatMap(describe)
}
