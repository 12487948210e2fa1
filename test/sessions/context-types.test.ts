import { fileURLToPath } from 'node:url'
import ts from 'typescript'
import { expect } from 'vitest'
import { soakTest } from '../support/soak.js'

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))

soakTest("the messages are assignable to the SDKs' own types", () => {
  const { config } = ts.readConfigFile(path('../../tsconfig.json'), ts.sys.readFile)
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, path('../..'))
  const file = path('../types/sdk-messages.ts')
  const program = ts.createProgram([file], options)
  const source = program.getSourceFile(file)
  expect(source).toBeDefined()
  const problems = program.getSemanticDiagnostics(source)
  expect(problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([])
})
