import { readFileSync, renameSync } from 'node:fs'
import { join, relative } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { has, startS3, useEndpoint } from '../support/s3.js'
import { claudeCode, codex, sandbox } from './harness/index.js'

/** Two machines with different homes, and one bucket. The laptop is given the key, and nothing else. */
async function deskAndLaptop() {
  const server = await startS3('rclone')
  onTestFinished(server.stop)
  useEndpoint(server.url)
  const login = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('AWS_')))
  const [desk, laptop] = [await sandbox(), await sandbox()]
  Object.assign(desk.env, login, { SESSION_JOURNAL_HOST: 'desk', USER: 'first' })
  Object.assign(laptop.env, login, { SESSION_JOURNAL_HOST: 'laptop', USER: 'second' })
  const { key } = await desk.ok('key', 'create')
  const importing = laptop.startCli(['key', 'import'], { stdin: 'pipe' })
  importing.child.stdin.end(key)
  expect(await importing.ended).toMatchObject({ status: 0 })
  return { desk, laptop, place: server.place() }
}

/** A machine's own paths do not exist on the other. */
async function without(box, work) {
  renameSync(box.root, `${box.root}-away`)
  try {
    return await work()
  } finally {
    renameSync(`${box.root}-away`, box.root)
  }
}

async function send(box) {
  await box.ok('sync', '--discover')
  expect((await box.ok('remote', 'sync')).pushed).toBeGreaterThan(0)
}

async function expectResumed(box, agent, resume, earlier, answer) {
  const replies = [agent.shell('echo "in $(pwd -P) now"'), answer]
  const { history, requests } = await box.turn(agent, 'Go on', { resume, replies })
  expect(history).toMatch(earlier)
  expect(requests.at(-1).history.split('Go on').at(-1)).toContain(`in ${box.project} now`)
}

const withServer = test.runIf(has('rclone'))

withServer.each([claudeCode, codex])('$name goes on in a new home, and the first gets the rest', async (agent) => {
  const { desk, laptop, place } = await deskAndLaptop()
  const { id } = await desk.turn(agent, 'Count the pears', { replies: [agent.shell('echo seven'), 'Seven pears'] })
  await desk.ok('sync', '--discover')
  await desk.ok('remote', 'add', place)
  await send(desk)
  const [source] = (await desk.ok('list')).items[0].sources.filter(({ path }) => path.endsWith(`${id}.jsonl`))
  const written = readFileSync(source.path, 'latin1')

  await without(desk, async () => {
    await laptop.ok('remote', 'add', place)
    await laptop.ok('remote', 'sync')
    const { restored } = await laptop.ok('restore', '--all', '--map', `${desk.project}=${laptop.project}`)
    const path = restored.find((path) => path.endsWith(`${id}.jsonl`))
    expect(relative(join(laptop.home, agent.folder), path)).not.toMatch(/^\.\./)
    // Codex's rollout gains the settings that name the new folder.
    expect(readFileSync(path, 'latin1').slice(0, written.length)).toBe(written)
    await expectResumed(laptop, agent, 'latest', /Count the pears.*Seven pears/, 'Nine plums')
    await send(laptop)
  })

  await without(laptop, async () => {
    await desk.ok('remote', 'sync')
    await desk.ok('restore', id, '--map', `${laptop.project}=${desk.project}`)
    await expectResumed(desk, agent, id, /Count the pears.*Seven pears.*Nine plums/, 'Two figs')
    await send(desk)
  })

  await laptop.ok('remote', 'sync')
  const answersOf = async (box) => ({
    shown: await box.ok('show', id).then(({ messages }) => messages.map(({ id, text }) => [id, text])),
    usage: await box.ok('usage'),
    audit: (await box.ok('audit', '--deep')).items.filter(({ kind }) => kind.startsWith('source_')),
  })
  const answers = await answersOf(desk)
  expect(await answersOf(laptop)).toEqual(answers)
  expect(
    answers.shown
      .flat()
      .join()
      .match(/Seven pears|Nine plums|Two figs/g),
  ).toEqual(['Seven pears', 'Nine plums', 'Two figs'])
  expect(answers.audit).toEqual([])
})
