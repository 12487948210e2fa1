import { defineConfig } from 'vitest/config'

const REAL_AGENTS = 'test/real-agents/**/*.test.ts'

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
  const root = { ...shared, maxWorkers: 3 }
  // The real agents run only in the network namespace that `npm run test:agents` makes.
  if (mode === 'agents') return { test: { ...root, include: [REAL_AGENTS], globalSetup: ['test/support/build.ts'] } }
  const engine = process.env.TEST_ENGINE ?? (mode === 'soak' ? 'both' : 'sqlite')
  return {
    test: {
      ...root,
      globalSetup: ['test/support/build.ts', ...(engine === 'sqlite' ? [] : ['test/support/postgres-setup.ts'])],
      projects: [
        { mode, test: { ...shared, name: 'all', include: ['test/**/*.test.ts'], exclude: [REAL_AGENTS] } },
        // The chat store's tests once more, with version 7 of the AI SDK in the place of version 6.
        {
          mode,
          resolve: { alias: { ai: 'ai7' } },
          test: {
            ...shared,
            name: 'ai 7',
            include: ['test/adapters/ai-sdk*.test.ts'],
            env: { AI_SDK_PACKAGE: 'ai7' },
          },
        },
      ],
    },
  }
})
