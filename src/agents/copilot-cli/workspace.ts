import { asText, tryParse } from '../../model/json.js'

// `workspace.yaml` is a flat map, which is all of YAML that is read here.

/** The key's line, and those that go on with its value. */
const fieldOf = (key: string): RegExp => new RegExp(`^${key}:[ \\t]*(.*(?:[\\r\\n]+[ \\t].*){0,10000})`, 'm')

/** A field's value, on one line. */
export function valueIn(yaml: string, key: string): string | undefined {
  const [first = '', ...more] = (fieldOf(key).exec(yaml)?.[1] ?? '').split('\n').map((line) => line.trim())
  const isBlock = /^[|>][\d+-]*$/.test(first)
  const text = [...(isBlock ? [] : [first]), ...more].filter(Boolean).join(' ')
  if (isBlock) return asText(text)
  if (/^'.*'$/.test(text)) return asText(text.slice(1, -1).replaceAll("''", "'"))
  if (/^".*"$/.test(text)) return asText(tryParse(text) ?? text.slice(1, -1))
  return /^(null|~)$/.test(text) ? undefined : asText(text)
}

/** Copilot CLI resumes a session in the folder that this file names, wherever it is started. */
export function movedWorkspace(yaml: string, cwd: string): string {
  const [old, root] = [valueIn(yaml, 'cwd'), valueIn(yaml, 'git_root')]
  if (old === undefined || old === cwd) return yaml
  const set = (text: string, key: string, path: string): string =>
    text.replace(fieldOf(key), () => `${key}: ${JSON.stringify(path)}`)
  const moved = set(yaml, 'cwd', cwd)
  const below = root !== undefined && old.startsWith(root) ? old.slice(root.length) : undefined
  return below !== undefined && cwd.endsWith(below)
    ? set(moved, 'git_root', cwd.slice(0, cwd.length - below.length))
    : moved
}
