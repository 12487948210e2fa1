import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PRIVATE_VARIABLES, VARIABLE_NAMES } from '../../scripts/surface/variables.js'

const NAME = /[A-Z][A-Z\d_]+/g
const BY_NAME = /\benv\.[A-Z][A-Z\d_]+|\{[^{}]*\} = (?:process\.)?env\b|VARIABLE = '\w+'|\bhomeOf\(\[[^\]]*\]/g
/** In a file that looks variables up by a computed name, any text in capitals may be one. */
const BY_TEXT = /'[A-Z][A-Z\d_]+'/g
const METHOD_OR_ERROR = /^(?:GET|HEAD|PUT|POST|DELETE|E[A-Z]+|SIG[A-Z]+|VARIABLE)$/

function variablesIn(source) {
  const reads = [...(source.match(BY_NAME) ?? []), ...((/\benv\[/.test(source) && source.match(BY_TEXT)) || [])]
  return reads.flatMap((read) => read.match(NAME) ?? []).filter((name) => !METHOD_OR_ERROR.test(name))
}

test('the described variables are those that the source reads', () => {
  const read = ['src', 'migrations', 'projections']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => variablesIn(readFileSync(file, 'utf8')))
  expect([...new Set(read)].sort()).toEqual([...VARIABLE_NAMES, ...PRIVATE_VARIABLES].sort())
})
