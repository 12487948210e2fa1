import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { AIMessage } from '@langchain/core/messages'
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph'
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite'
import { openJournal } from '../../dist/index.js'
import { checkpointer } from '../../dist/langgraph.js'
import { inScratch } from '../scratch.js'

const TURNS = 200
const THREAD = { configurable: { thread_id: 'chat' } }

for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_TRACING/.test(name)) delete process.env[name]

async function ours(folder) {
  const journal = await openJournal(join(folder, 'journal.db'))
  return { saver: checkpointer(journal), close: () => journal.close() }
}

function official(folder) {
  const saver = SqliteSaver.fromConnString(join(folder, 'checkpoints.db'))
  return { saver, close: () => saver.db.close() }
}

async function using(openStore, folder, work) {
  const { saver, close } = await openStore(folder)
  try {
    return await work(saver)
  } finally {
    await close()
  }
}

/** Each turn is a prompt of 100 characters and an answer of 400. Gives all that was said. */
async function converse(saver, turns) {
  const said = []
  const say = (characters) => {
    said.push(randomBytes(characters / 2).toString('hex'))
    return said.at(-1)
  }
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('model', () => ({ messages: [new AIMessage(say(400))] }))
    .addEdge(START, 'model')
    .compile({ checkpointer: saver })
  for (let turn = 0; turn < turns; turn++)
    await graph.invoke({ messages: [{ role: 'user', content: say(100) }] }, THREAD)
  return said
}

const bytesAfter = (openStore, turns) =>
  inScratch(async (folder) => {
    const said = await using(openStore, folder, (saver) => converse(saver, turns))
    const { channel_values: state } = await using(openStore, folder, (saver) => saver.get(THREAD))
    const readBack = state.messages.map(({ content }) => content)
    assert.deepEqual(readBack, said)
    return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)
  })

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`

export async function* measure() {
  const bytes = await bytesAfter(ours, TURNS)
  const theirs = await bytesAfter(official, TURNS)
  yield {
    name: `LangGraph: bytes for ${TURNS} turns, against its SQLite saver`,
    value: bytes / theirs,
    atMost: 0.1,
    detail: `${megabytes(bytes)} against ${megabytes(theirs)}`,
  }

  const half = await bytesAfter(ours, TURNS / 2)
  yield {
    name: `LangGraph: bytes for ${TURNS} turns, against ${TURNS / 2}`,
    value: bytes / half,
    atMost: 2.1,
    detail: `${megabytes(bytes)} against ${megabytes(half)}`,
  }
}
