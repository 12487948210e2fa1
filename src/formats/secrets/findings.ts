import { type Candidate, findCandidates } from './candidates.js'

/** A secret that is worth a person's look. */
export interface Finding {
  kind: string
  /** Tells it from others: the secret itself, or the first line of a private key. */
  value: string
  /** All that must be masked. A private key's lines are stored with all sorts of things between them. */
  texts: string[]
}

const STRENGTH: Candidate['evidence'][] = ['format', 'prefix', 'context']

/** The candidates in an unescaped text that are neither code, nor placeholders, nor masked. */
export async function findSecrets(text: string): Promise<Finding[]> {
  const candidates = await findCandidates(text)
  const taken = new Uint8Array(text.length)
  const findings: Finding[] = []
  for (const evidence of STRENGTH) {
    for (const candidate of candidates.filter((one) => one.evidence === evidence)) {
      if (taken[candidate.start]) continue
      const finding = judge(candidate, text)
      // What is named a token and has the form of one is judged by its form alone.
      if (finding || evidence === 'format') taken.fill(1, candidate.start, candidate.end)
      if (finding) findings.push(finding)
    }
  }
  return findings
}

function judge({ start, end, kind, evidence }: Candidate, text: string): Finding | undefined {
  const found = text.slice(start, end)
  if (kind === 'private-key') {
    const texts = linesOfKey(found)
    return texts[0] ? { kind, value: texts[0], texts } : undefined
  }
  const before = text.slice(Math.max(start - 48, 0), start)
  const isQuoted = /["']$/.test(before) || (text[end] === '@' && before.endsWith(':'))
  const value = evidence === 'context' && !isQuoted ? withoutWhatFollows(found) : found
  if (EXAMPLE.test(value) || (kind === 'aws' && evidence === 'format' && WORDS.test(value))) return undefined
  if (evidence === 'prefix' && !(value.length >= 20 && isRandom(value.replace(/^[a-z_-]+(0\d-)?/, ''))))
    return undefined
  if (evidence === 'context' && !isLikely(kind, value, before, isQuoted)) return undefined
  return { kind, value, texts: [value] }
}

/** Every OpenSSH key of one type begins with the same line. */
const OPENSSH_HEADER = /^b3BlbnNzaC1rZXktdjE.{0,57}$/

function linesOfKey(body: string): string[] {
  const lines = body.match(/[A-Za-z\d+/=]{12}[A-Za-z\d+/=]*/g) ?? []
  const isAddedByPatch = lines.every((line) => line.startsWith('+'))
  return lines
    .map((line) => (isAddedByPatch ? line.slice(1) : line))
    .filter((line) => !OPENSSH_HEADER.test(line) && !EXAMPLE.test(line))
}

/** Without quotes, a value ends at the next parameter, at markup, or at the punctuation of its sentence. */
function withoutWhatFollows(value: string): string {
  return value
    .slice(0, LONGEST + 1)
    .replace(/^`/, '')
    .replace(/(?:[&;,][\w-]+=|`|<\/).*/, '')
    .replace(/[.,;:)\]}\\]+$/, '')
}

const LONGEST = 2048
const EXAMPLE = /EXAMPLE|[Ee]xample|x{6}|X{6}|\*{3}|…|\.{3}/
const PLACEHOLDER =
  /your|change.?(?:me|this|it)|replace|placeholder|redacted|dummy|x-oauth-basic|^(?:my|test|fake|mock|sample|some)[_-]?(?:api|key|pass|secret|token)|^(?:password|secret|token)\d{0,4}$/i
const VARIABLE = /\$[{(]|\{\{|#\{|^\{.*\}$|^<|^\[.*\]$|^\$[A-Za-z_][\w:]*$|^%\w+%$|^%\(/
const LOCATION = /^(?:[a-z][a-z\d+]*:\/\/|arn:|~\/|\.{1,2}\/|\/[a-z]+\/|[A-Z]:\\)/
const CODE = [
  // A call, an index, a type with arguments, or a member.
  /^[!&*@(]*[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*(?:[([<]|(?:\??\.|::|->)[A-Za-z_$]+\d{0,3}!?$)/,
  // The rest of an expression.
  /^[;|+?=\\^]|=>|,[\w$]+[.:(]|Array$/,
]
/** Words, as in a name: few digits, and only at the end of one. */
const WORDS =
  /^_*(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}|[A-Z](?=\d{3}))(?:\d{0,3}(?:[A-Z][a-z]{2,}|(?<![A-Z])[A-Z](?=\d{3})|[_.:/-]+(?:[A-Z]?[a-z]+|[A-Z]+|\d{1,3}(?!\d))(?![a-z])))*\d{0,3}$/
/** Tokens that open nothing. */
const HARMLESS_NAME =
  /(?:page|next|continuation|pagination|cursor|sync|resume|cancel|cancellation|progress|idempotency|csrf|xsrf|[be]os|pad)[_-]?token\W*$/i

function isLikely(kind: string, value: string, before: string, isQuoted: boolean): boolean {
  if (value.length > LONGEST || [PLACEHOLDER, VARIABLE, LOCATION].some((pattern) => pattern.test(value))) return false
  if (/^[,:)\]}]/.test(value) || (!isQuoted && CODE.some((pattern) => pattern.test(value)))) return false
  if (kind !== 'password')
    return /^[\w.~+/=:|!@#$%^&*-]{12,}$/.test(value) && isRandom(value) && !HARMLESS_NAME.test(before)
  if (value.length < 6 || new Set(value).size < 4) return false
  if (/\s/.test(value)) return /passphrase\W*$/i.test(before) && !/passphrase/i.test(value)
  // People choose words, but so do programs for their variables and labels.
  const isLiteral = isQuoted || /[A-Z]=$/.test(before)
  if (/^[\p{L}_.-]+$/u.test(value)) return isLiteral ? value.length >= 12 && !/pass|pwd/i.test(value) : isRandom(value)
  return isLiteral || /\d/.test(value) || /\p{L}[!@#$%^&*]/u.test(value)
}

function isRandom(value: string): boolean {
  const hasLettersOfBothCases = (value.match(/[a-z][A-Z]/g)?.length ?? 0) >= value.length / 8
  const isMixed = (/\d/.test(value) && /[a-z]/i.test(value)) || (value.length >= 16 && hasLettersOfBothCases)
  return isMixed && new Set(value).size >= 6 && !WORDS.test(value)
}
