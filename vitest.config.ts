import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'

const REAL_AGENTS = 'test/real-agents/**/*.test.ts'

/** The quick suite leaves these out, and keeps the main files of each area. A `!(…)` names the ones that it keeps. */
const SOAK_ONLY = [
  'test/adapters/ai-sdk-{approvals,branches}.test.ts',
  'test/agents/example.test.ts',
  'test/agents/{claude-code,copilot-cli,gemini-cli,openclaw,opencode}/reading.test.ts',
  'test/check-imports.test.ts',
  'test/cli/!(hook.test|restore.test|sync.test|variables.test).ts',
  'test/crash/!(killed-appends).test.ts',
  'test/engines/sqlite-damage.test.ts',
  'test/erasure/!(erase|masks).test.ts',
  'test/log/{refold,slice-cache}.test.ts',
  'test/power/*.test.ts',
  'test/recovery/{encrypted,erasures,hermes-salvage,runbook}.test.ts',
  'test/recovery/audit/{journal,webui}.test.ts',
  'test/remote/!(merge|new-home|take-in).test.ts',
  'test/server/streams.test.ts',
  'test/service/{definitions,setup}.test.ts',
  'test/sessions/{search-storage,vacuum}.test.ts',
  'test/sources/{codex-threads,corpus,encodings,live-agent,mutations,watch}.test.ts',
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
