import { generate } from './ai-sdk-model.js'

const { dist, target, hangsAt } = JSON.parse(process.argv[2])
const { openJournal } = await import(`${dist}/index.js`)
const { chatStore } = await import(`${dist}/ai-sdk.js`)

const chats = chatStore(await openJournal(target))
const pause = (at) => at === hangsAt && new Promise(() => {})
for await (const { type } of await chats.answer('chat', generate(pause))) console.log(type)
