import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeEach, vi } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'

const home = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-home-')))

enterScratchHome(home)
beforeEach(() => enterScratchHome(home))
afterAll(() => {
  // Files share a process, so that each does not load and compile the library again.
  vi.restoreAllMocks()
  vi.useRealTimers()
  rmSync(home, { recursive: true, force: true })
})
