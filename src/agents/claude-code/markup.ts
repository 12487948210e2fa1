import { allOf, elementsAround, markBoilerplate, type Span } from '../../formats/mark-boilerplate.js'
import { spokenText } from '../../model/boilerplate.js'
import { type Part, textOf } from '../../model/message.js'
import type { Reading } from '../../model/reading.js'

// Claude Code writes commands, their output and what an editor has open as text in the user's name.

const NOT_A_PROMPT = /^(?:<[a-z][\w-]*[\s>]|\[Request interrupted by user[^\]]*\])/
const OWN_MARKUP = /^(?:<[a-z]+[-_]|\[Request)/
const LOCAL_COMMAND = /^\s*<(?:command-name|local-command-\w+|bash-\w+)>/
const COMMAND = /<command-name>([^<]*)<\/command-name>/
const SHELL_COMMAND = /^<bash-input>(.*?)<\/bash-input>/s
const COMMAND_MARKUP = /^\s*<command-(?:name|message)>/
const COMMAND_OUTPUT = /^\s*<(?:local-command|bash)-std(?:out|err)>/

const notesIn = elementsAround(
  'system-reminder|ide_(?:opened_file|selection|diagnostics)|local-command-caveat|task-notification|(?:user-prompt-submit|session-start)-hook',
)

export function boilerplateIn(text: string): Span[] {
  // Words after the markup are those of a person who quotes it.
  if (!/<\/[\w-]+>$/.test(text.trimEnd())) return notesIn(text)
  if (COMMAND_OUTPUT.test(text)) return allOf(text, 'command output')
  const typed = commandIn(text)
  return typed ? allOf(text, 'command', typed) : notesIn(text)
}

function commandIn(text: string): string | undefined {
  const shell = SHELL_COMMAND.exec(text)?.[1]
  if (shell) return `! ${shell.trim()}`
  const name = COMMAND_MARKUP.test(text) && COMMAND.exec(text)?.[1]
  if (!name) return undefined
  const [start, end] = [text.indexOf('<command-args>'), text.lastIndexOf('</command-args>')]
  const words = start < 0 || end < start ? '' : text.slice(start + '<command-args>'.length, end)
  return `${name.replace(/^\/?/, '/')} ${words}`.trim()
}

/** A command that the model does not answer, or its output. One that it does answer begins with `<command-message>`. */
export function isLocalCommand(parts: readonly Part[]): boolean {
  return LOCAL_COMMAND.test(textOf(parts))
}

export function titlesOf(parts: readonly Part[]): Reading['promptTitle'] {
  const texts = parts.flatMap((part) => (part.type === 'text' && withoutNotes(part.text).trim()) || [])
  const text = texts.find((one) => !NOT_A_PROMPT.test(one))
  return text ? { text } : { standIn: texts.map((one) => (OWN_MARKUP.test(one) ? commandIn(one) : one)).find(Boolean) }
}

function withoutNotes(text: string): string {
  return spokenText(markBoilerplate({ role: 'user', parts: [{ type: 'text', text }] }, notesIn))
}
