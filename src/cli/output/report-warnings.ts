import type { Warning } from '../../index.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import type { Output } from './output.js'
import { place } from './wording.js'

/** A damaged line is kept. A file with one of these warnings is not, and will stay unprotected until someone acts. */
const NEEDS_PERSON: Warning['kind'][] = ['unreadable', 'unrecognised']

/** Prints warnings about files, and gives the exit code that they call for. */
export function reportWarnings(output: Output, warnings: readonly Warning[]): ExitCode {
  for (const warning of warnings) output.warn(`${place(warning)}: ${warning.message}`)
  return warnings.some(({ kind }) => NEEDS_PERSON.includes(kind)) ? EXIT.needsPerson : EXIT.done
}
