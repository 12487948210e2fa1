import { getSessionMessages } from '@anthropic-ai/claude-agent-sdk'

// The SDK's model runs inside Claude Code's own program, which no test may launch. This mirrors entries as it would.
const { dist, target, key, dir, entries } = JSON.parse(process.argv[2])
const { openJournal } = await import(`${dist}/index.js`)
const { sessionStore } = await import(`${dist}/claude-agent-sdk.js`)

const store = sessionStore(await openJournal(target))
const history = await getSessionMessages(key.sessionId, { dir, sessionStore: store })
for (const entry of entries) await store.append(key, [entry])
console.log(JSON.stringify(history.map(({ uuid }) => uuid)))
process.kill(process.pid, 'SIGKILL')
