import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { COMMANDS } from '../../src/cli/commands/commands.js'
import { cliFor, runCli } from '../support/cli.js'
import { scratch, write } from '../support/scratch.js'

describe('help', () => {
  test('names every command, and the exit codes', async () => {
    const { status, stdout } = await runCli(['--help'])
    expect(status).toBe(0)
    for (const { name } of COMMANDS) expect(stdout).toContain(`\n  ${name} `)
    expect(stdout.match(/(?<=\n {2})[a-z]+/g).slice(0, 5)).toEqual(['setup', 'status', 'list', 'search', 'restore'])
    expect(stdout).toContain('Exit codes')
  })

  test.each(COMMANDS)('of $name has examples and the global flags', async ({ name }) => {
    const { status, stdout } = await runCli([name, '--help'])
    expect(status).toBe(0)
    expect(stdout).toContain(`Examples:\n  session-journal ${name}`)
    expect(stdout).toContain('--journal')
  })

  test('of a command has its details, without their links, and says when it exits with 3', async () => {
    const helpOf = async (name) => (await runCli(['help', name])).stdout.replace(/\s+/g, ' ')
    expect(await helpOf('show')).toContain('. Boilerplate is folded')
    expect(await helpOf('secrets')).toContain('It exits with 3 if it finds any.')
  })

  test("--version is the package's", async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'))
    expect(await runCli(['--version'])).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' })
  })
})

describe('wrong usage', () => {
  test.each([
    ['', 'Name a command'],
    ['lst', 'Did you mean list?'],
    ['show', "argument 'id'"],
    ['list extra', 'Too many arguments'],
    ['list --colour', "'--colour'"],
    ['list --limit 0', 'whole number'],
    ['list --limit 5 --all', 'cannot be used with'],
    ['list --since yesterday', 'ISO 8601'],
    ['list --journal=', 'not empty'],
    ['usage --by year', 'day, month, model, session, project, agent'],
    ['sync --format native', 'needs a path'],
    ['search', "argument 'text'"],
    ['export abc', '--format'],
    ['export abc --format pdf', 'jsonl, json, markdown, html'],
    ['tag abc', "argument 'tag'"],
    ['purge abc', '--yes'],
    ['prune --yes', '--older-than'],
    ['prune --older-than 30 --yes', 'such as 90d'],
    ['restore', '--all or --missing'],
    ['restore abc --all', 'not both'],
  ])('"%s" exits 2, says why in JSON, and creates nothing', async (line, reason) => {
    const folder = scratch()
    const { status, body } = await cliFor(join(folder, 'journal.db')).json(...line.split(' ').filter(Boolean))
    expect(status).toBe(2)
    expect(body).toEqual({ error: { code: 'invalid_input', message: expect.stringContaining(reason) } })
    expect(readdirSync(folder)).toEqual([])
  })

  test('is told to a person on stderr', async () => {
    expect(await runCli(['lst'])).toEqual({
      status: 2,
      stdout: '',
      stderr: "error: Unknown command 'lst'. Did you mean list? Add --help to see the usage.\n",
    })
  })
})

describe('the journal', () => {
  test('is the flag, on either side of the command, else the variable, else in the data folder', async () => {
    const folder = scratch()
    const env = { XDG_DATA_HOME: join(folder, 'data'), SESSION_JOURNAL: join(folder, 'variable.db') }
    const made = () => readdirSync(folder).filter((name) => !/-(wal|shm)$/.test(name))

    await runCli(['--journal', join(folder, 'before.db'), 'sync'], { env })
    await runCli(['sync', '--journal', join(folder, 'after.db')], { env })
    expect(made()).toEqual(['after.db', 'before.db'])
    await runCli(['sync'], { env })
    expect(made()).toEqual(['after.db', 'before.db', 'variable.db'])
    await runCli(['sync'], { env: { ...env, SESSION_JOURNAL: '' } })
    expect(existsSync(join(folder, 'data', 'session-journal', 'journal.db'))).toBe(true)
  })

  test.each([
    'list',
    'show abc',
    'events',
    'usage',
    'search word',
    'health',
    'export abc --format html',
    'archive abc',
    'prune --older-than 1d --yes',
    'restore --all',
    'rebuild',
  ])('is not created by %s', async (line) => {
    const folder = scratch()
    const { status, body } = await cliFor(join(folder, 'new', 'journal.db')).json(...line.split(' '))
    expect(status).toBe(1)
    expect(body.error).toEqual({
      code: 'journal_not_found',
      message: expect.stringContaining('session-journal setup'),
    })
    expect(readdirSync(folder)).toEqual([])
  })

  test.each(['sync', 'list'])('is refused by %s, and left untouched, when it is another file', async (command) => {
    const content = 'These are my notes.\n'.repeat(100)
    const path = write(join(scratch(), 'notes.txt'), content)
    expect(await cliFor(path)(command)).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(/^error: .*\n$/),
    })
    expect(readFileSync(path, 'utf8')).toBe(content)
  })
})

test('outbox add without a name makes no journal', async () => {
  const folder = scratch()
  const { status, stderr } = await cliFor(join(folder, 'journal.db'))('outbox', 'add')
  expect([status, stderr, readdirSync(folder)]).toEqual([2, 'error: Name the sink.\n', []])
})

test.each(['sync', 'watch'])('%s with an unknown format makes no journal', async (command) => {
  const folder = scratch()
  const { status, stderr } = await cliFor(join(folder, 'journal.db'))(command, folder, '--format', 'bogus')
  expect([status, stderr, readdirSync(folder)]).toEqual([2, expect.stringContaining('no format "bogus"'), []])
})
