import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'

const REAL_AGENTS = 'test/real-agents/**/*.test.ts'

/** The quick suite leaves these out, and has a smaller file of each area. */
const SOAK_ONLY = [
  'test/agents/example.test.ts',
  'test/check-imports.test.ts',
  'test/cli/{demo,export,hook-agents,lifecycle}.test.ts',
  'test/crash/{killed-erasure,lifecycle,many-processes,other-host}.test.ts',
  'test/erasure/agents-files.test.ts',
  'test/power/disk-faults.test.ts',
  'test/recovery/{erasures,hermes-salvage,runbook}.test.ts',
  'test/remote/transport.test.ts',
  'test/sources/corpus.test.ts',
  'test/upgrade/*.test.ts',
  'test/viewer/*.test.ts',
]

/** A fresh checkout has no earlier durations to go by, and one of these at the end would leave a core idle. */
const LONGEST = [
  'test/agents/conformance',
  'test/crash/killed-',
  'test/power/',
  'test/real-agents/hook',
  'test/real-agents/openclaw',
  'test/real-agents/restore',
  'test/recovery/bucket',
  'test/sessions/context-',
  'test/sessions/export',
  'test/sources/mutations',
]

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isLong = ({ moduleId }: TestSpecification) => LONGEST.some((start) => moduleId.includes(start))
    return (await super.sort(files)).toSorted((a, b) => Number(isLong(b)) - Number(isLong(a)))
  }
}

export default defineConfig(({ mode }) => {
  const shared = {
    // LangGraph's validation suite needs them.
    globals: true,
    setupFiles: ['test/support/scratch-home.ts'],
    isolate: false,
    testTimeout: mode === 'agents' ? 480_000 : 120_000,
    hookTimeout: 120_000,
  }
  // Many tests wait for a child, a server or a timer, so this keeps two cores busy. In a project it would override --maxWorkers.
  const root = { ...shared, maxWorkers: 3, sequence: { sequencer: LongestFirst } }
  // The real agents run only in the network namespace that `npm run test:agents` makes.
  if (mode === 'agents') return { test: { ...root, include: [REAL_AGENTS], globalSetup: ['test/support/build.ts'] } }
  const isSoak = mode === 'soak'
  const engine = process.env.TEST_ENGINE ?? (isSoak ? 'both' : 'sqlite')
  const exclude = [REAL_AGENTS, ...(isSoak ? [] : SOAK_ONLY)]
  const all = { mode, test: { ...shared, name: 'all', include: ['test/**/*.test.ts'], exclude } }
  // The chat store's tests once more, with version 7 of the AI SDK in the place of version 6.
  const withAi7 = {
    mode,
    resolve: { alias: { ai: 'ai7' } },
    test: { ...shared, name: 'ai 7', include: ['test/adapters/ai-sdk*.test.ts'], env: { AI_SDK_PACKAGE: 'ai7' } },
  }
  return {
    test: {
      ...root,
      globalSetup: ['test/support/build.ts', ...(engine === 'sqlite' ? [] : ['test/support/postgres-setup.ts'])],
      projects: isSoak ? [all, withAi7] : [all],
    },
  }
})
