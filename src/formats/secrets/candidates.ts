import { lintSource } from '@secretlint/core'
import { secretLintProfiler } from '@secretlint/profiler'
import { rules } from '@secretlint/secretlint-rule-preset-recommend'
import { asObject, asText } from '../../model/json.js'

/** A stretch of text that may be a secret. Redaction masks them all, and `findSecrets` keeps the likely ones. */
export interface Candidate {
  start: number
  end: number
  kind: string
  /**
   * `format`: it has the whole form of its issuer's keys. `prefix`: it begins as they do. `context`: only what stands
   * before it says so. `surroundings`: it has a secret somewhere inside, which another candidate names exactly.
   */
  evidence: 'format' | 'prefix' | 'context' | 'surroundings'
}

// The profiler keeps every mark of every scan and searches them all at each new one. It has no switch.
secretLintProfiler.mark = (): void => {}

const config = {
  rules: rules
    // With the comment filter, a transcript that says `secretlint-disable` would turn the scan off.
    .filter(({ meta }) => !meta.id.endsWith('filter-comments'))
    .map((rule) => ({ id: rule.meta.id, rule })),
}

/** Secretlint's messages whose range is a whole URL, line or block. */
const IS_WIDE = /^(BasicAuth|\w+Connection|PackageJSON_xOauthToken|Npmrc_authToken|PrivateKey)$/

const PASSWORD_WORD = 'pass(?:word|wd|phrase)|[_-](?:pass|pwd)'
const KEY_WORD =
  'secret(?:[_-]?key(?:_base)?)?|token|credentials?|(?:api|access|private|signing|encryption|account)[_-]?key'
const SECRET_WORD = `(?:${PASSWORD_WORD}|${KEY_WORD})`

/** The name of a property that holds a secret. */
export const SECRET_NAME: RegExp = new RegExp(`(?:${SECRET_WORD}|^authorization)$`, 'i')

const assignedTo = (word: string): RegExp =>
  new RegExp(
    String.raw`(?:${word})(?: ?["'])?[ \t]{0,8}(?::=|[:=](?![=>:]))[ \t]{0,8}(?:"([^"\n]*)|'([^'\n]*)|([^\s"'{[][^\s"']*))`,
    'dgi',
  )

/** In each, the last group that matched is the secret. */
// `x{16}x*`, since `x{16,}` overflows the pattern's stack on a run of some megabytes.
const PATTERNS: [kind: string, evidence: Candidate['evidence'], pattern: RegExp][] = [
  ['password', 'context', assignedTo(PASSWORD_WORD)],
  ['password', 'context', /(?:\bpassword is:?|--password) ["'`]?((?=[^\s"'`]{0,64}\d)[^\s"'`]{6}[^\s"'`]*)/dgi],
  ['password', 'context', /:\/\/[^\s:/@]{0,256}:([^\s/@]{1,256})@/dg],
  ['token', 'context', assignedTo(KEY_WORD)],
  // Each of the two can take the end of the other's quoted value for a start, and then passes over the next secret.
  ['token', 'surroundings', assignedTo(SECRET_WORD)],
  ['token', 'context', /\b(?:bearer|authorization["']?: ?["']?(?:basic|token)) ([\w.~+/=-]{16}[\w.~+/=-]*)/dgi],
  // A title or a tool's output can cut a key short, and secretlint knows only whole ones.
  ['github', 'prefix', /\b((?:gh[pousr]_|github_pat_)[\w-]{4}[\w-]*)/dg],
  ['anthropic', 'prefix', /\b(sk-ant-[\w-]{4}[\w-]*)/dg],
  ['openai', 'prefix', /\b(sk-proj-[\w-]{4}[\w-]*)/dg],
  ['slack', 'prefix', /\b(xox[abprs]-[\w-]{4}[\w-]*)/dg],
  ['aws', 'prefix', /\b(A[KS]IA[A-Z\d]{12}[A-Z\d]*)/dg],
  // It has no rules for these.
  ['google', 'format', /\b(AIza[\w-]{35}|GOCSPX-[\w-]{28})(?![\w-])/dg],
  ['stripe', 'prefix', /\b((?:[rs]k_(?:live|test)|whsec)_[A-Za-z\d]{16}[A-Za-z\d]*)/dg],
  ['age', 'format', /\b(AGE-SECRET-KEY-1[A-Z\d]{58})/dg],
  ['jwt', 'format', /(?<![\w-])(eyJ[\w-]{10}[\w-]*\.eyJ[\w-]{10}[\w-]*\.[\w-]{16}[\w-]*)/dg],
  ['token', 'prefix', /(?<![\w-])((?:sk|xai|pypi)-(?:[a-z\d]{1,8}-){0,2}[A-Za-z\d]{20}[\w-]*)/dg],
  // It also misses a private key that is cut short, or whose lines are numbered or are separate strings of a patch.
  [
    'private-key',
    'format',
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[^A-Za-z]{1,24}[A-Za-z\d+/=]{40}[A-Za-z\d+/=]*){1,200}(?:[^A-Za-z]{1,24}[A-Za-z\d+/=]{4,39}(?=[^A-Za-z]{1,24}END ))?)/dg,
  ],
]

/**
 * Matches in or just before every candidate, also where JSON has escaped the text. The rules are too slow to run on
 * a whole journal, and need only see what is around these.
 */
export const HINT: RegExp = new RegExp(
  [
    String.raw`${SECRET_WORD}[\\"' ]{0,24}(?:[:=]|\\[tu])|password |bearer |authorization|:\\*/\\*/[^\s:/@]{0,256}:[^\s/@]{1,256}@`,
    'gh[pousr]_|github_pat_|sk-|xox[abpros]-|xapp-|a[ks]ia[a-z\\d]{12}|aiza|gocspx-|k_live_|k_test_|whsec_|age-secret-',
    String.raw`\.eyj|xai-|pypi-|private key|hooks\.slack|npm_|gsk_|hf_|lin_api_|ntn_|sg\.|shp(?:pa|ca|at|ss)_|glpat-`,
    String.raw`glc_|glsa_|ops_ey|hv[sbr]\.|vc[piark]_|dapi[a-f\d]{32}|dckr_pat_|figd_`,
  ].join('|'),
  'gi',
)

/** In order. They may overlap. */
export async function findCandidates(text: string): Promise<Candidate[]> {
  // JSON inside a string, such as a call's arguments, is scanned as it reads. The length stays, and so the offsets.
  const content = text.replace(/\\[nrt"]/g, (escaped) => (escaped === '\\"' ? ' "' : ' \n'))
  // The rules want no letter before a key, and Chinese or Japanese puts no space there. But a password may be in them.
  const spaced = content.replace(/[\u0e00-\ud7ff]/g, '~')
  const candidates = [...(await lint(spaced)), ...(spaced === content ? [] : await lint(content))]
  for (const [kind, evidence, pattern] of PATTERNS) {
    for (const { indices } of content.matchAll(pattern)) {
      const [start, end] = indices?.findLast(Boolean) ?? [0, 0]
      candidates.push({ start, end, kind, evidence })
    }
  }
  for (const candidate of candidates)
    candidate.end = candidate.start + content.slice(candidate.start, candidate.end).trimEnd().length
  return candidates.filter(({ start, end }) => end > start).sort((a, b) => a.start - b.start)
}

async function lint(content: string): Promise<Candidate[]> {
  const source = { content, filePath: 'transcript.txt', ext: '.txt', contentType: 'text' } as const
  const { messages } = await lintSource({ source, options: { config, noPhysicFilePath: true } })
  return messages.map(({ range, data, ruleId, messageId }) => {
    // The rule for AWS reports the length of the key, but from the start of its name.
    const key = asText(asObject(data).KEY)
    const at = key ? content.indexOf(key, range[0]) : -1
    const [start, end] = key && at >= 0 ? [at, at + key.length] : range
    const kind = ruleId.replace('@secretlint/secretlint-rule-', '')
    return { start, end, kind, evidence: IS_WIDE.test(messageId) ? 'surroundings' : 'format' }
  })
}
