import { spawnSync } from 'node:child_process'
import { chmodSync, readFileSync, rmSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

test("the runbook's commands bring everything back from each disaster", () => {
  const cwd = scratch()
  const at = (name) => join(cwd, name)
  write(transcriptPath(at('agent')), jsonl(turns(1, 40)))
  const files = tree(at('agent'))
  chmodSync(
    write(
      at('bin/session-journal'),
      `#!/bin/sh\nexec '${process.execPath}' '${join(inject('dist'), 'cli.cjs')}' "$@"\n`,
    ),
    0o755,
  )
  const env = { ...process.env, PATH: `${at('bin')}${delimiter}${process.env.PATH}`, SESSION_JOURNAL: 'journal.db' }
  const shell = (script) => spawnSync('sh', ['-ec', script], { cwd, env, encoding: 'utf8' })
  const remove =
    (...names) =>
    () =>
      names.map((name) => rmSync(at(name), { recursive: true, force: true }))

  const disasters = {
    "The agent's files are gone": remove('agent'),
    'The journal is damaged'() {
      write(at('journal.db'), readFileSync(at('journal.db')).fill(0, 0, 4096))
      expect(shell('session-journal list').stderr).toContain('session-journal salvage')
    },
    'The journal is gone': remove('agent', 'journal.db', 'journal.db-wal', 'journal.db-shm'),
  }
  const sections = readFileSync('docs/guides/recovery.md', 'utf8').split(/^## /m)
  expect(sections.map((section) => section.split('\n')[0])).toEqual(expect.arrayContaining(Object.keys(disasters)))
  let output = ''
  for (const section of sections) {
    disasters[section.split('\n')[0]]?.()
    const result = shell([...section.matchAll(/^```sh\n(.*?)^```$/gms)].map(([, script]) => script).join(''))
    expect(result.status, `${section}\n${result.stdout}${result.stderr}`).toBe(0)
    expect(tree(at('agent'))).toEqual(files)
    output = result.stdout
  }
  expect(output).toContain(SESSION.slice(0, 8))
})
