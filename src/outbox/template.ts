import { check, is } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'

const NAMES = ['session_id', 'bank_id', 'timestamp', 'user_id'] as const
const PLACEHOLDER = new RegExp(`\\{(${NAMES.join('|')})\\}`, 'g')

export type TemplateValues = Record<(typeof NAMES)[number], string>

export function checkTemplate(template: string): void {
  check('A template', template, is.string)
  if (!/[{}]/.test(template.replace(PLACEHOLDER, ''))) return
  throw invalidInput(
    `The template "${template}" has a brace that is not part of ${NAMES.map((name) => `{${name}}`).join(', ')}.`,
  )
}

export function fillTemplate(template: string, values: TemplateValues): string {
  return template.replace(PLACEHOLDER, (_, name: keyof TemplateValues) => values[name])
}
