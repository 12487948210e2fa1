import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { journal, type Query } from '../api/journal.js'
import { useLoaded, usePolling } from '../api/use-loaded.js'
import { Choice, Field, Switch } from '../controls/option-controls.js'
import type { Address } from '../navigation/address.js'

const NAMES = ['status', 'format', 'cwd', 'tags', 'since', 'until', 'subagents', 'missing']

/** The build fills it in. */
declare const AGENT_NAMES: string[]

const FORMATS = [...AGENT_NAMES, 'openai-agents', 'langgraph', 'ai-sdk', 'native']

/** The sessions that a restore would bring a file back for. */
export const GONE = { missing: true, status: 'kept', includeSubagents: true }

export const countFilters = ({ options }: Address): number => NAMES.filter((name) => options[name]).length

export function filtersOf({ options }: Address): Query {
  const { status, format, cwd, tags, since, until, subagents, missing } = options
  return {
    status: status ?? (missing && GONE.status),
    format,
    cwd,
    missing,
    includeSubagents: subagents ?? (missing && GONE.includeSubagents),
    tags: tags
      ?.split(',')
      .map((tag) => tag.trim())
      .filter(Boolean),
    since: localTime(since, '00:00:00'),
    until: localTime(until, '23:59:59.999'),
  }
}

const localTime = (day: string | undefined, time: string): string | undefined =>
  day && (new Date(`${day}T${time}`).toJSON() ?? day)

export function Filters({ address }: { address: Address }): VNode {
  const count = countFilters(address)
  const [open, setOpen] = useState(count > 0)

  const { q, missing } = address.options
  const statuses: [string, string][] = [
    ['', q || missing ? 'Active or archived' : 'Active'],
    ['archived', 'Archived'],
    ['deleted', 'Deleted'],
    ['all', 'Any status'],
  ]
  const formats = FORMATS.map((format): [string, string] => [format, format])
  return (
    <search class="filters">
      <div class="search-line">
        <Field address={address} name="q" label="Search all messages" />
        <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
          Filters{count > 0 && ` · ${count}`}
        </button>
      </div>
      {open && (
        <div class="filter-grid">
          <Choice address={address} name="status" label="Status" choices={statuses} />
          <Choice address={address} name="format" label="Agent" choices={[['', 'Any agent'], ...formats]} />
          <ProjectChoice address={address} />
          <Field address={address} name="tags" label="Tags, with commas" />
          <Field address={address} name="since" label="From" type="date" />
          <Field address={address} name="until" label="Until" type="date" />
          <Switch address={address} name="subagents" label="With subagents" />
          <Switch address={address} name="missing" label="File is gone" />
        </div>
      )}
    </search>
  )
}

function ProjectChoice({ address }: { address: Address }): VNode {
  const [revision] = usePolling()
  const { q, cwd } = address.options
  const { status = q ? 'kept' : 'active', includeSubagents = !!q } = filtersOf(address)
  const query = { status, includeSubagents }
  const projects = useLoaded(JSON.stringify(query), () => journal.projects(query), revision)
  // The chosen one stays a choice, even if the other filters leave it no session.
  const paths = [...new Set([...(projects.value ?? []), ...(cwd ? [cwd] : [])])]
  return <Choice address={address} name="cwd" label="Project" choices={[['', 'Any project'], ...named(paths)]} />
}

/** Each by as much of its path's end as tells it from the others. */
function named(paths: string[]): [path: string, name: string][] {
  const endsOf = (path: string): string[] =>
    path
      .split(/[\\/]/)
      .map((_, index, folders) => folders.slice(-index - 1).join('/'))
      .filter(Boolean)
  const uses = new Map<string, number>()
  for (const end of paths.flatMap(endsOf)) uses.set(end, (uses.get(end) ?? 0) + 1)
  return paths
    .map((path): [string, string] => [path, endsOf(path).find((end) => uses.get(end) === 1) ?? path])
    .sort(([, a], [, b]) => a.localeCompare(b))
}
