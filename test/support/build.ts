import { rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { buildInto } from '../../scripts/build.js'

/** Child processes run the built package. Each test run builds its own, so that runs do not disturb each other. */
export default async function setup(project) {
  const dist = fileURLToPath(new URL(`../../node_modules/.cache/session-journal/${process.pid}`, import.meta.url))
  await buildInto(dist)
  project.provide('dist', dist)
  return () => rmSync(dist, { recursive: true, force: true })
}
