import { lintSource } from '@secretlint/core'
import { secretLintProfiler } from '@secretlint/profiler'
import { rules } from '@secretlint/secretlint-rule-preset-recommend'
import { asObject, asText } from '../model/json.js'

export type Span = readonly [start: number, end: number]

// The profiler keeps every mark of every scan and searches them all at each new one. It has no switch.
secretLintProfiler.mark = (): void => {}

const config = {
  rules: rules
    // With the comment filter, a transcript that says `secretlint-disable` would turn the scan off.
    .filter(({ meta }) => !meta.id.endsWith('filter-comments'))
    .map((rule) => ({ id: rule.meta.id, rule })),
}

const SECRET_WORD =
  '(?:pass(?:word|wd|phrase)|[_-](?:pass|pwd)|secret(?:[_-]?key(?:_base)?)?|token|credentials?|(?:api|access|private|signing|encryption)[_-]?key)'

/** The name of a property that holds a secret. */
export const SECRET_NAME = new RegExp(`(?:${SECRET_WORD}|^authorization)$`, 'i')

/** In each, the last group that matched is the secret. */
const PATTERNS = [
  new RegExp(
    String.raw`${SECRET_WORD}(?: ?["'])?[ \t]{0,8}(?::=|[:=](?![=>:]))[ \t]{0,8}(?:"([^"\n]*)|'([^'\n]*)|([^\s"'{[][^\s"']*))`,
    'dgi',
  ),
  /\b(?:bearer|authorization: basic) ([\w.~+/=-]{16,})/dgi,
  /:\/\/[^\s:/@]{0,256}:([^\s/@]{1,256})@/dg,
  // A title or a tool's output can cut a key short, and secretlint knows only whole ones.
  /\b((?:gh[pousr]_|github_pat_|sk-(?:ant|proj)-|xox[abprs]-)[\w-]{4,}|A[KS]IA[A-Z\d]{12,})/dg,
  // It also misses a private key that is cut short, or whose lines are numbered or are separate strings of a patch.
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[^A-Za-z]{1,24}[A-Za-z\d+/=]{40,}){1,200})/dg,
]

/** Where a text has secrets, in order. Spans may overlap. */
export async function findSecrets(text: string): Promise<Span[]> {
  // JSON inside a string, such as a call's arguments, is scanned as it reads. The length stays, and so the offsets.
  const content = text.replace(/\\[nrt"]/g, (escaped) => (escaped === '\\"' ? ' "' : ' \n'))
  const source = { content, filePath: 'transcript.txt', ext: '.txt', contentType: 'text' } as const
  const { messages } = await lintSource({ source, options: { config, noPhysicFilePath: true } })
  const spans = messages.map(({ range, data }): Span => {
    // The rule for AWS reports the length of the key, but from the start of its name.
    const key = asText(asObject(data).KEY)
    const start = key ? content.indexOf(key, range[0]) : -1
    return key && start >= 0 ? [start, start + key.length] : range
  })
  for (const pattern of PATTERNS) {
    for (const { indices } of content.matchAll(pattern)) spans.push(indices?.findLast(Boolean) as Span)
  }
  return spans
    .map(([start, end]): Span => [start, start + content.slice(start, end).trimEnd().length])
    .filter(([start, end]) => end > start)
    .sort(([a], [b]) => a - b)
}
