import { deltaChannelHistoryTests, validate } from '@langchain/langgraph-checkpoint-validation'
import { checkpointer } from '../../src/adapters/langgraph/index.js'
import { type Journal, openJournal } from '../../src/index.js'
import { inNewSchema, postgresUrl } from '../support/engines.js'

const targets = { sqlite: ':memory:', ...(postgresUrl && { postgres: inNewSchema(postgresUrl) }) }

for (const [checkpointerName, target] of Object.entries(targets)) {
  let journal: Journal
  const initializer = {
    checkpointerName,
    async beforeAll() {
      journal = await openJournal(target)
    },
    afterAll: () => journal.close(),
    createCheckpointer: () => checkpointer(journal),
    async destroyCheckpointer() {
      for (const { sessionId } of (await journal.routes()).items) await journal.session(sessionId).delete()
    },
  }
  validate(initializer)
  deltaChannelHistoryTests(initializer)
}
