import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

const CATEGORIES = { repairable: 'repairable', unsafe: 'unsafe_to_repair', note: 'note' }

test('each finding that a check names is described in AuditKinds, with its category', () => {
  const described = Object.fromEntries(
    Array.from(
      readFileSync('src/agents/audit-kinds.ts', 'utf8').matchAll(/^ {2}(\w+): (.*)$/gm),
      ([, ...pair]) => pair,
    ),
  )
  const findings = readdirSync('src', { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .flatMap((name) => [...readFileSync(`src/${name}`, 'utf8').matchAll(/\b(repairable|unsafe|note)\(\s*'(\w+)',\s/g)])
    .filter(({ input }) => input.includes("finding.js'"))
  expect(findings.length).toBeGreaterThan(40)
  const undescribed = findings.filter(([, maker, kind]) => !described[kind]?.includes(`'${CATEGORIES[maker]}'`))
  expect(undescribed.map(([, maker, kind]) => `${maker} ${kind}`)).toEqual([])
})
