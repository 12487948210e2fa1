import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { agent } from './langgraph-agent.js'

// With a question, it asks it and is killed after the tool has run. With none, it goes on with the thread.
const [dist, target, question] = process.argv.slice(2)
const { openJournal } = await import(pathToFileURL(join(dist, 'index.js')))
const { checkpointer } = await import(pathToFileURL(join(dist, 'langgraph.js')))

const journal = await openJournal(target)
const graph = agent(checkpointer(journal), {
  onTool: (city) => console.log(`looked up ${city}`),
  onModel: (messages) => question && messages.at(-1).type === 'tool' && process.kill(process.pid, 'SIGKILL'),
})
const input = question ? { messages: [{ role: 'user', content: question }] } : null
const { messages } = await graph.invoke(input, { configurable: { thread_id: 'chat' }, durability: 'sync' })
console.log(messages.map(({ type }) => type).join())
await journal.close()
