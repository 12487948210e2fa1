import { chmodSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, test } from 'vitest'
import { write } from '../support/scratch.js'
import { claudeCode, codex, sandbox } from './harness/index.js'

/** Runs the manual's line for an agent, and gives the variables with which it finds the command. */
async function addServer(box, agent) {
  const launcher = write(
    join(box.root, 'bin/session-journal'),
    `#!/bin/sh\nexec "${process.execPath}" "${join(inject('dist'), 'cli.cjs')}" "$@"\n`,
  )
  chmodSync(launcher, 0o755)
  const env = { PATH: `${join(box.root, 'bin')}:${box.env.PATH}` }
  const [, line] = new RegExp(`\`${agent.command} (mcp add [^\`]+)\``).exec(readFileSync('docs/guides/mcp.md', 'utf8'))
  const { status, stderr } = await box.launch(agent, line.split(' '), { env }).ended
  expect(status, stderr).toBe(0)
  return env
}

test("Claude Code finds and reads Codex's session, without its secret", async () => {
  const box = await sandbox()
  const { id } = await box.turn(codex, 'Count the pears with DB_PASSWORD=plum7orchard', { replies: ['Seven crates'] })
  await box.ok('sync', '--discover')
  const env = await addServer(box, claudeCode)

  const call = (tool, input) => ({ call: { name: `mcp__session-journal__${tool}`, input } })
  const replies = [
    call('list_sessions', { project: '.', since: '7d' }),
    call('search_sessions', { query: 'pears', agent: 'codex' }),
    call('read_session', { id, last: 2 }),
    'You counted pears',
  ]
  const flags = ['--allowedTools', 'mcp__session-journal']
  const { requests } = await box.turn(claudeCode, 'What did I do last week?', { replies, env, flags })
  const [, listed, found, read] = requests.map(({ history }) => history)
  expect(listed).toMatch(new RegExp(`quoted-history.*${id}`))
  expect(found).toMatch(/snippet\W+Count the pears with DB_PASSWORD=\[REDACTED\]/)
  expect(found).not.toContain('Seven crates')
  expect(read).toContain('Seven crates')
  expect(read).not.toContain('plum7orchard')
})
