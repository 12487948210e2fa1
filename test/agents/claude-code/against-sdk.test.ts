import { readFileSync } from 'node:fs'
import { getSessionInfo, getSessionMessages } from '@anthropic-ai/claude-agent-sdk'
import { expect, onTestFinished, test, vi } from 'vitest'
import { allSessions } from '../../support/answers.js'
import { copyCorpus, hasCorpus } from '../../support/corpus.js'
import { engines, open } from '../../support/engines.js'

const SHELL_OR_COMMAND = /^\s*<(bash-|command-name|local-command-)/

test.skipIf(!hasCorpus('claude-code'))("recorded contexts and titles are those of the Agent SDK's reader", async () => {
  const root = copyCorpus('claude-code')
  vi.stubEnv('CLAUDE_CONFIG_DIR', root)
  onTestFinished(() => void vi.unstubAllEnvs())
  const journal = await open(engines[0].target())
  await journal.sync(root)
  const sessions = (await allSessions(journal)).filter(({ parent, messageCount }) => !parent && messageCount > 0)
  expect(sessions.length).toBeGreaterThan(50)

  for (const { id, title, cwd, sources } of sessions) {
    const context = await journal.session(id).context()
    const theirs = (await getSessionMessages(id)).map(({ uuid }) => uuid)
    const { items } = await journal.session(id).transcript()

    // Meant: the SDK lists API errors, which the model does not get.
    const errors = items.filter(({ transcriptOnly }) => transcriptOnly).map((message) => message.id)
    const expected = theirs.filter((uuid) => !errors.includes(uuid))
    // Meant: the SDK leaves out Claude Code's notes to the model, which the model does get.
    let ours = context.filter(({ raw }) => !raw.isMeta)
    // Meant: a local command that names an early parent is no rewind, where the SDK drops all in between.
    const late = ours.findLastIndex(({ text, raw }, index) => {
      const parent = context.findIndex((message) => message.id === raw.parentUuid)
      return SHELL_OR_COMMAND.test(text) && parent >= 0 && parent < context.indexOf(ours[index]) - 1
    })
    ours = ours.filter((message, index) => index >= late || expected.includes(message.id))
    const ids = ours.map(({ id, raw }) => raw.attachment?.source_uuid ?? id)
    expect.soft(ids, id).toEqual(expected)

    const info = await getSessionInfo(id)
    expect.soft(cwd, id).toBe(info.cwd)
    const named = info.customTitle ?? info.firstPrompt
    // Meant: the SDK takes a shell command for the first prompt.
    if (named?.startsWith('! ')) expect.soft(title, id).not.toMatch(/^</)
    // Meant: the SDK names a command without its arguments.
    else if (named?.startsWith('/') && title.startsWith(`${named} `))
      expect.soft(context[0].text, id).toContain(`<command-args>${title.slice(named.length + 1)}`)
    // Meant: the SDK reads only the first 64 KiB, so it can miss the first prompt and fall back on a command.
    else if (named?.startsWith('/') && title !== named) {
      const start = readFileSync(sources[0].path).subarray(0, 65536).toString()
      const prompt = context.find(({ text }) => text.includes(title.slice(0, 50)))
      expect.soft(start, id).not.toContain(`"uuid":"${prompt.id}"`)
    }
    // Meant: the SDK joins the lines, and cuts one character later.
    else expect.soft(title?.replaceAll('\n', ' ').slice(0, 195), id).toBe(named?.slice(0, 195))
  }
})
