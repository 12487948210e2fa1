import { asText, tryParse } from '../../model/json.js'

// `workspace.yaml` is a flat map, which is all of YAML that is read here.

/** The key's line, and those that go on with its value. */
function fieldIn(yaml: string, key: string): { start: number; text: string } | undefined {
  const start = yaml.search(new RegExp(`^${key}:`, 'm'))
  if (start < 0) return undefined
  const rest = yaml.slice(start)
  return { start, text: rest.slice(0, rest.search(/[\r\n][^ \t\r\n]|$/)).trimEnd() }
}

function withField(yaml: string, key: string, value: string): string {
  const field = fieldIn(yaml, key)
  if (!field) return yaml
  return `${yaml.slice(0, field.start)}${key}: ${JSON.stringify(value)}${yaml.slice(field.start + field.text.length)}`
}

/** A field's value, on one line. */
export function valueIn(yaml: string, key: string): string | undefined {
  const value = fieldIn(yaml, key)?.text.slice(`${key}:`.length) ?? ''
  const [first = '', ...more] = value.split('\n').map((line) => line.trim())
  const isBlock = /^[|>][\d+-]*$/.test(first)
  const text = [...(isBlock ? [] : [first]), ...more].filter(Boolean).join(' ')
  if (isBlock) return asText(text)
  const isIn = (quote: string): boolean => text.length > 1 && text.startsWith(quote) && text.endsWith(quote)
  if (isIn("'")) return asText(text.slice(1, -1).replaceAll("''", "'"))
  if (isIn('"')) return asText(tryParse(text) ?? text.slice(1, -1))
  return /^(null|~)$/.test(text) ? undefined : asText(text)
}

/** Copilot CLI resumes a session in the folder that this file names, wherever it is started. */
export function movedWorkspace(yaml: string, cwd: string): string {
  const [old, root] = [valueIn(yaml, 'cwd'), valueIn(yaml, 'git_root')]
  if (old === undefined || old === cwd) return yaml
  const moved = withField(yaml, 'cwd', cwd)
  const below = root !== undefined && old.startsWith(root) ? old.slice(root.length) : undefined
  return below !== undefined && cwd.endsWith(below)
    ? withField(moved, 'git_root', cwd.slice(0, cwd.length - below.length))
    : moved
}
