import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // LangGraph's validation suite needs them.
    globals: true,
    globalSetup: ['test/support/build.ts', 'test/support/postgres-setup.ts'],
    setupFiles: ['test/support/scratch-home.ts'],
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Many tests wait for a child, a server or a timer, so this keeps two cores busy.
    maxWorkers: 3,
  },
})
