import { randomUUID } from 'node:crypto'
import { appendFileSync, readFileSync } from 'node:fs'

const POSTS = 5000
const LINKS_PER_POST = 60

/** Plays the agent: adds a long stretch of tool calls to a transcript, so that its sync takes many commits. */
export function keepWorking(transcript) {
  const records = readFileSync(transcript, 'utf8').trimEnd().split('\n').map(JSON.parse)
  let last = records.findLast((record) => record.uuid)

  function line(message) {
    const { uuid: parentUuid, cwd, sessionId } = last
    const timestamp = new Date(Date.parse(last.timestamp) + 1000).toISOString()
    last = { parentUuid, cwd, sessionId, type: message.role, message, uuid: randomUUID(), timestamp }
    return `${JSON.stringify(last)}\n`
  }

  for (let post = 1; post <= POSTS; post++) {
    const call = {
      type: 'tool_use',
      id: `toolu_${post}`,
      name: 'Bash',
      input: { command: `check-links posts/${post}.md` },
    }
    const links = Array.from(
      { length: LINKS_PER_POST },
      (_, link) => `200 OK https://example.com/posts/${post}/${link}`,
    )
    const result = { type: 'tool_result', tool_use_id: call.id, content: links.join('\n') }
    appendFileSync(transcript, line({ role: 'assistant', content: [call] }) + line({ role: 'user', content: [result] }))
  }
  return POSTS * 2
}
