import { readOutput } from '../../formats/read-output.js'
import { toolCall, toolResult } from '../../formats/read-parts.js'
import { asText, tryParseInner } from '../../model/json.js'
import { type Part, textOf } from '../../model/message.js'

/** What the person typed. */
export function withoutWrappers(text: string): string {
  const pieces = Array.from(elementsOf(text, /<(user_input|user_command|mode_notice)(?: [^<>]*)?>/g), (element) => {
    if (!element.name) return element.text
    return element.name === 'mode_notice' ? '' : withoutWrappers(element.text)
  })
  const typed = pieces.join('')
  return typed === text ? text : typed.trim()
}

// In a task, a call that is written as XML has no id. It gets its tool's name, which its result begins with too.

const IN_ANSWER =
  /<(thinking|access_mcp_resource|act_mode_respond|apply_patch|ask_followup_question|attempt_completion|browser_action|condense|execute_command|focus_chain|generate_explanation|inspect_site|list_code_definition_names|list_files|load_mcp_documentation|new_rule|new_task|plan_mode_respond|plan_mode_response|read_file|replace_in_file|report_bug|search_files|summarize_task|use_mcp_tool|use_skill|use_subagents|web_fetch|web_search|write_to_file)>/g

export function readTaskAnswer(blocks: readonly Part[]): Part[] {
  return blocks.flatMap((part) => (part.type === 'text' ? [...elementsOf(part.text, IN_ANSWER)].flatMap(partOf) : part))
}

function partOf({ name, text }: Element): Part | [] {
  if (!name || name === 'thinking') return text.trim() ? { type: name ? 'reasoning' : 'text', text: text.trim() } : []
  const input = [...elementsOf(text, /<(\w+)>/g)].flatMap(({ name, text }) => (name ? [[name, text.trim()]] : []))
  return toolCall(name, name, Object.fromEntries(input))
}

const RESULT = /^\[(\w+)(?:\]| [\s\S]*?\]) Result:\s*/
const INJECTED = /^\s*(?:<environment_details>|# (?:task_progress|TODO LIST))/i
const SPOKEN = /<(task|feedback|answer|user_message)>/g
/** A tool's output may hold any tag. There, the person's words come first, or after a line that announces them. */
const ANNOUNCED = /(?:^|\b[Tt]he user [^\n]{0,200}\n+)(?=<(?:feedback|answer|user_message)>)/

/** A user message of a task holds the results of the last answer's calls, what the person said, and Cline's own notes. */
export function readTaskRequest(blocks: readonly Part[]): { parts: Part[]; isPrompt: boolean } {
  const left = blocks.filter((part) => part.type !== 'text' || !INJECTED.test(part.text))
  const parts: Part[] = []
  const spoken: string[] = []
  for (let part = left.shift(); part; part = left.shift()) {
    const result =
      part.type === 'text' ? resultIn(part.text, left) : part.type === 'tool_result' && withParsedBlocks(part)
    const words = result ? announcedIn(result) : part.type === 'text' ? spokenIn(part.text) : []
    spoken.push(...words)
    if (result || words.length === 0) parts.push(result || part)
  }
  const isPlain = parts.every((part) => part.type === 'text' && !/^\s*[[<]/.test(part.text))
  const results = parts.filter(({ type }) => type === 'tool_result')
  const others = parts.filter(({ type }) => type !== 'tool_result')
  return {
    parts: [...results, ...spoken.map((text): Part => ({ type: 'text', text })), ...others],
    isPrompt: spoken.length > 0 || (isPlain && parts.length > 0),
  }
}

/** Most versions put the output in a block of its own, which this takes from those that are `left`. */
function resultIn(text: string, left: Part[]): Part | undefined {
  const [heading, name] = RESULT.exec(text) ?? []
  if (!heading) return undefined
  const isApart = heading === text && left[0]?.type === 'text' && !RESULT.test(left[0].text)
  const output = isApart ? textOf(left.splice(0, 1)) : text.slice(heading.length)
  return toolResult(name, output, output.startsWith('The tool execution failed'))
}

/** When a task goes on as a session, Cline turns each result's list of blocks into JSON text. */
function withParsedBlocks(result: Extract<Part, { type: 'tool_result' }>): Part {
  const json = asText(result.output)
  return json?.startsWith('[{"type":') ? { ...result, output: tryParseInner(json) ?? json } : result
}

function announcedIn(result: Part): string[] {
  const output = textOf(readOutput(result.type === 'tool_result' ? result.output : undefined)).replace(RESULT, '')
  const at = output.search(ANNOUNCED)
  return at < 0 ? [] : spokenIn(output.slice(at))
}

/** The files that a prompt mentions follow it, and may hold any tag. */
function spokenIn(text: string): string[] {
  for (const element of elementsOf(text, SPOKEN)) if (element.name) return [element.text.trim()]
  return []
}

/** Without a name, the text between two elements. */
interface Element {
  name?: string
  text: string
}

/** This is no XML: nothing is escaped, and an element that is not closed is only text. */
function* elementsOf(text: string, opening: RegExp): Generator<Element> {
  const unclosed = new Set<string>()
  let at = 0
  for (const { 0: tag, 1: name = '', index } of text.matchAll(opening)) {
    if (index < at || unclosed.has(name)) continue
    const [start, closing] = [index + tag.length, `</${name}>`]
    // A file's content may hold its own closing tag.
    const end = name === 'content' ? text.lastIndexOf(closing) : text.indexOf(closing, start)
    // Each search for a tag that is not there reads all the rest.
    if (end < start && unclosed.add(name).size > MOST_UNCLOSED) break
    if (end < start) continue
    yield { text: text.slice(at, index) }
    yield { name, text: text.slice(start, end) }
    at = end + closing.length
  }
  yield { text: text.slice(at) }
}

const MOST_UNCLOSED = 16
