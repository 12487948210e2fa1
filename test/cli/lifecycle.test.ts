import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { describe, expect, onTestFinished, test } from 'vitest'
import { SESSION, turn } from '../support/claude-code.js'
import { cliFor, synced } from '../support/cli.js'
import { open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { jsonl, scratch } from '../support/scratch.js'

const LONG_AGO = '2020-01-01T00:00:00.000Z'
const NO_COPIES = { files: [], forks: [], sinks: [], backups: [] }

/** The sessions `alpha` and `beta`, which are old. The library sets up and checks, since a process takes longer. */
async function twoSessions() {
  const path = join(scratch(), 'journal.db')
  const journal = await open(path)
  const [alpha, beta] = [journal.session('alpha'), journal.session('beta')]
  for (const session of [alpha, beta])
    await session.append(['m1', 'm2'].map((id) => ({ ...say(id), timestamp: LONG_AGO })))
  const infos = () => Promise.all([alpha.info(), beta.info()])
  const statuses = async () => (await infos()).map(({ status }) => status)
  return { path, journal, alpha, beta, infos, statuses, cli: cliFor(path) }
}

test.each([
  ['archive', 'unarchive', { status: 'archived' }],
  ['delete', 'undelete', { status: 'deleted' }],
  ['pin', 'unpin', { pinned: true }],
])('%s takes several ids, and %s undoes it', async (change, undo, changed) => {
  const { cli, infos } = await twoSessions()
  expect(await cli(change, 'al', 'be')).toEqual({
    status: 0,
    stdout: expect.stringMatching(`^${change}\\w+  alpha\n${change}\\w+  beta\n$`),
    stderr: '',
  })
  expect(await infos()).toMatchObject([changed, changed])

  expect((await cli.json(undo, 'al')).body).toEqual([
    { id: 'alpha', done: true, sequence: 3, eventId: expect.any(String) },
  ])
  expect(await infos()).toMatchObject([{ status: 'active', pinned: false }, changed])
})

test('an id that fails does not stop the others, and the exit code is 1', async () => {
  const { cli, alpha, statuses } = await twoSessions()
  await alpha.acquireLease()

  expect(await cli.json('archive', 'gamma', 'al', 'be')).toMatchObject({
    status: 1,
    body: [
      { id: 'gamma', done: false, error: { code: 'session_not_found' } },
      { id: 'alpha', done: false, error: { code: 'lease_held' } },
      { id: 'beta', done: true },
    ],
  })
  expect(await statuses()).toEqual(['active', 'archived'])
  expect(await cli('delete', 'gamma', 'be')).toEqual({
    status: 1,
    stdout: 'deleted  beta\n',
    stderr: expect.stringMatching(/^error: There is no session "gamma".*\n$/),
  })
})

test('a title, tags and a pin show in the list, which --tag filters', async () => {
  const { cli, alpha, beta } = await twoSessions()
  await beta.update({ addTags: ['work'] })
  await alpha.update({ pinned: true })

  expect((await cli('rename', 'al', 'A new title')).stdout).toBe('renamed  alpha\n')
  expect((await cli('tag', 'al', 'work', 'urgent', 'later')).stdout).toBe('tagged  alpha\n')
  expect((await cli('tag', 'al', '--remove', 'later')).stdout).toBe('untagged  alpha\n')
  expect(await alpha.info()).toMatchObject({ title: 'A new title', tags: ['work', 'urgent'] })
  expect((await cli('list', '--tag', 'urgent', '--tag', 'work')).stdout).toMatch(
    /^ID .*\nalpha .*\[pinned\] A new title\n$/,
  )
})

test('--tenant keeps list, search and usage to one tenant', async () => {
  const { cli, journal } = await twoSessions()
  for (const [tenant, inputTokens] of Object.entries({ acme: 3, bolt: 40 })) {
    const answer = { role: 'assistant', content: 'walrus' }
    await journal
      .forTenant(tenant)
      .session(`${tenant}-chat`)
      .append(answer, { usage: { inputTokens, outputTokens: 1 } })
  }
  const ofAcme = async (...args) => (await cli.json(...args, '--tenant', 'acme')).body
  expect((await ofAcme('list')).items).toMatchObject([{ id: 'acme-chat', tenant: 'acme' }])
  expect((await ofAcme('search', 'walrus')).items).toMatchObject([{ sessionId: 'acme-chat' }])
  expect((await ofAcme('usage')).total).toMatchObject({ inputTokens: 3 })
  expect(await cli('list', '--tenant', '')).toMatchObject({ status: 2, stdout: '' })
})

test('fork copies a session, or its start', async () => {
  const { cli, journal } = await twoSessions()
  const { body } = await cli.json('fork', 'al')
  expect(body).toEqual([{ id: 'alpha', done: true, forkId: expect.any(String) }])
  expect(await texts(journal.session(body[0].forkId))).toEqual(['m1', 'm2'])

  expect((await cli('fork', 'al', '--at', 'm1', '--id', 'copy')).stdout).toBe('forked  alpha  as  copy\n')
  expect(await texts(journal.session('copy'))).toEqual(['m1'])
})

describe('purge', () => {
  test("exits 3 until the agent's file is gone too", async () => {
    const { cli, files } = await synced({ [SESSION]: [turn(1)] })
    expect(await cli('purge', '1111', '--yes')).toEqual({
      status: 3,
      stdout: `purged  ${SESSION}\n`,
      stderr: `warning: A copy of ${SESSION} remains in the file ${files[0]}\n`,
    })
    rmSync(files[0])
    expect(await cli.json('purge', '1111', '--yes')).toMatchObject({
      status: 0,
      body: [{ id: SESSION, done: true, remaining: NO_COPIES }],
    })
  })

  test('names a fork as a copy, unless it goes in the same call; a failure outranks a copy', async () => {
    const { cli, alpha, statuses } = await twoSessions()
    await alpha.fork({ id: 'copy' })
    expect(await cli.json('purge', 'alpha', 'gamma', '--yes')).toMatchObject({
      status: 1,
      body: [{ remaining: { forks: ['copy'] } }, { done: false }],
    })
    expect(await cli('purge', 'alpha', 'copy', '--yes')).toMatchObject({ status: 0, stderr: '' })
    expect(await statuses()).toEqual(['purged', 'active'])
  })

  test('exits 3 while a reader keeps the bytes on disk', async () => {
    const { cli, path } = await twoSessions()
    const reader = new Database(path, { readonly: true })
    onTestFinished(() => void reader.close())
    reader.exec('begin; select count(*) from events')

    expect(await cli.json('purge', 'alpha', '--yes')).toMatchObject({
      status: 3,
      body: [{ done: true, pending: true }],
      stderr: expect.stringContaining('purge again'),
    })
  })
})

describe('prune', () => {
  test('is a dry run without --yes, and spares a pinned session', async () => {
    const { cli, beta, statuses } = await twoSessions()
    await beta.update({ pinned: true })

    expect(await cli('prune', '--older-than', '30d')).toEqual({
      status: 0,
      stdout: 'would delete  alpha  2020-01-01 00:00:00\n',
      stderr: 'Nothing was changed. Add --yes to prune 1 session.\n',
    })
    expect(await statuses()).toEqual(['active', 'active'])
    expect((await cli('prune', '--older-than', '30d', '--yes')).stdout).toBe('deleted  alpha  2020-01-01 00:00:00\n')
    expect(await statuses()).toEqual(['deleted', 'active'])
    expect((await cli.json('prune', '--older-than', '30d', '--purge', '--yes')).body).toEqual([
      { id: 'alpha', updatedAt: expect.any(String), action: 'purge', done: true, remaining: NO_COPIES },
    ])
    expect(await statuses()).toEqual(['purged', 'active'])
  })

  test('exits 1 for a session that is in use, and 3 for a copy', async () => {
    const { cli, alpha, beta, statuses } = await twoSessions()
    const lease = await alpha.acquireLease()
    expect((await cli('prune', '--older-than', '1w', '--yes')).status).toBe(1)
    expect(await statuses()).toEqual(['active', 'deleted'])

    await lease.release()
    await beta.undelete()
    await beta.fork({ id: 'copy' })
    expect(await cli('prune', '--older-than', '1w', '--purge', '--yes')).toMatchObject({
      status: 3,
      stderr: 'warning: A copy of beta remains in the fork copy\n',
    })
  })

  test('spares a session that has gone on since the last sync', async () => {
    const { cli, files } = await synced({ [SESSION]: [turn(1, 'Hello', { timestamp: LONG_AGO })] })
    appendFileSync(files[0], jsonl([turn(2, 'Today', { timestamp: new Date().toISOString() })]))
    expect(await cli('prune', '--older-than', '30d', '--purge', '--yes')).toEqual({
      status: 0,
      stdout: '',
      stderr: 'There is nothing to prune.\n',
    })
  })
})
