import { existsSync, readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { open } from '../support/engines.js'
import { isSoak } from '../support/soak.js'
import { describeConformance } from './conformance.js'

const files = readdirSync(new URL('.', import.meta.url))
  .map((folder) => new URL(`${folder}/sample.ts`, import.meta.url))
  .filter((file) => existsSync(file))
const samples = await Promise.all(files.map(async (file) => (await import(file.href)).sample))

test('each agent that discovery looks for has a sample', async () => {
  const journal = await open(':memory:')
  const { places } = await journal.sync(undefined, { discover: true })
  const agentsOf = (list) => [...new Set(list.map(({ agent }) => agent))].sort()
  expect(agentsOf(samples), 'the agents with a test/agents/<name>/sample.ts').toEqual(agentsOf(places))
})

/** An agent that keeps logs, one that rewrites documents, and one with a database. */
const QUICK = ['claude-code', 'cline', 'opencode']

for (const sample of samples) if (isSoak || QUICK.includes(sample.agent)) describeConformance(sample)
