import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    // LangGraph's validation suite needs them.
    globals: true,
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/build.ts', 'test/support/postgres-setup.ts'],
    setupFiles: ['test/support/scratch-home.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
})
