import assert from 'node:assert/strict'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { FORMATS } from '../../../src/agents/agents.js'
import { decodeLines, linesOf } from '../../../src/formats/slice-reader.js'
import { SNAPSHOT_FORMAT } from '../../../src/formats/snapshot.js'
import { splitRecords } from '../../../src/formats/split-records.js'
import { splitBoilerplate } from '../../../src/model/boilerplate.js'
import { isObject } from '../../../src/model/json.js'
import type { Entry } from '../../../src/model/reading.js'
import type { Chance } from '../chance.js'
import { grow } from '../grow.js'
import { anyText, mutateBytes, mutateValue, toJson } from '../mutate.js'
import { corpusOf, recordsBelow } from '../samples.js'
import type { Target } from '../target.js'

/** No byte is lost, what is found is what stands there, and damage costs no line but its own. */
export const splitter: Target = ({ folder, words }) => {
  const records = recordsBelow(join(folder, 'homes'))
  return (chance) => {
    const whole = chance.pick(records)
    const some = chance.some(4, () => toJson(mutateValue(chance, chance.pick(records), words.formats)))
    const damaged = mutateBytes(chance, Buffer.from(some.join(chance.pick(['\n', '\r\n', '', '\0']))))
    const bytes = Buffer.concat([damaged, Buffer.from(`\n${JSON.stringify(whole)}`)])
    const lines = [...linesOf(bytes)]
    assert.ok(Buffer.concat(lines).equals(bytes))
    for (const line of lines) {
      const { found, problem } = splitRecords(line)
      let covered = 0
      for (const { record, start, end } of found) {
        assert.ok(covered <= start && start < end && end <= line.length)
        assert.deepEqual(JSON.parse(line.toString('utf8', start, end).trim()), record)
        covered = end
      }
      const isRead = found.length === 1 && found[0].end - found[0].start === line.length
      assert.ok(problem || isRead || line.toString().trim() === '', 'bytes were passed over in silence')
    }
    assert.deepEqual(splitRecords(lines.at(-1)).found[0].record, whole)
  }
}

/** Has a list's small first member many times, for work that is quadratic in the members. */
function widened(_: string, value: unknown): unknown {
  const first = Array.isArray(value) ? JSON.stringify(value[0]) : undefined
  return first?.length < 80 && !first.includes('[') ? Array(130_000).fill(value[0]) : value
}

/** These cases are slow, and so left to long runs. */
const STRETCH_FROM_CASE = 1200

/** One text goes on for so long that a pattern overflows if each repetition takes room on its stack. */
function stretched(chance: Chance, seed: object, words: string[]): string {
  const json = JSON.stringify(seed)
  const { index = 0 } = chance.pick([...json.matchAll(/(?<=":")/g)]) ?? {}
  const text = chance.pick(['', chance.pick(words)]) + chance.pick([...'1a -']).repeat(9_000_000)
  return index ? json.slice(0, index) + JSON.stringify(text).slice(1, -1) + json.slice(index) : json
}

/** A reader never throws, changes no record, and gives what `Reading` says, with boilerplate that lies within its text. */
export const readers: Target = (given) => {
  const allWords = given.words
  const formats = FORMATS.all.map((format) => ({ format, corpus: corpusOf(format, given) }))
  return (chance, _, index) => {
    const { format, corpus } = chance.pick(formats)
    const [own, seeds] = [allWords[format.name] ?? allWords.formats, corpus(index ** 2 / 200)]
    const words = chance.oneIn(4) ? allWords.formats : own
    const state = {}
    const records = chance.some(6, () => {
      const seed = chance.pick(seeds)
      if (chance.oneIn(300)) return JSON.stringify(seed, widened)
      if (index >= STRETCH_FROM_CASE && chance.oneIn(100)) return stretched(chance, seed, words)
      return chance.either(
        () => JSON.stringify(seed),
        () => toJson(mutateValue(chance, seed, words)),
        () => toJson(grow(chance, seed, words, (record) => format.read(record, state))),
        () =>
          JSON.stringify(seed, (_, value) => (/^[^"]+ [a-z]+$/.test(value?.trim?.()) ? anyText(chance, words) : value)),
      )
    })
    const header = { format: format.name, source: 1, path: '/a/b.jsonl', offset: 0, line: 1 }
    const { entries } = decodeLines(header, Buffer.from(`${records.join('\n')}\n`), FORMATS)
    const memory = {}
    for (const entry of entries) {
      FORMATS.recognise([entry.record])
      format.formerKey?.(entry.record)
      checkEntry(format.revise?.(entry, memory, header.path) ?? entry)
      if (entry.format === format.name && !entry.isHeld && !entry.copied && format.name !== SNAPSHOT_FORMAT) {
        // A reader may give the message that its store has wrapped.
        const given = JSON.parse(records[entry.line - 1])
        assert.ok(
          [given, given.message].some((one) => isDeepStrictEqual(entry.record, one)),
          `${format.name} changed a record`,
        )
      }
    }
  }
}

function checkEntry(entry: Entry): void {
  const { id, key, cwd, movedTo, title, timestamp, parent, message, compaction = [], call, otherCalls = [] } = entry
  const check = (holds, what) => assert.ok(holds, `${entry.format} gave a wrong ${what}`)
  const texts = { id, key, cwd, movedTo, title: title?.text, parent: parent?.id, model: message?.model ?? call?.model }
  for (const [name, text] of Object.entries(texts)) check(text === undefined || typeof text === 'string', name)
  for (const time of [timestamp, message?.timestamp]) check(!time || !Number.isNaN(Date.parse(time)), 'time')
  for (const { usage = {} } of [call ?? {}, message ?? {}, ...otherCalls])
    for (const [name, count] of Object.entries(usage))
      check(count === undefined || (count >= 0 && count < 2 ** 53), name)
  for (const content of message ? [message, ...compaction] : compaction) {
    check(['user', 'assistant', 'system', 'tool'].includes(content.role), 'role')
    for (const part of content.parts) {
      check(isObject(part) && typeof part.type === 'string', 'part')
      if (part.type === 'text') check(typeof part.text === 'string', 'text')
      if (part.type === 'tool_call') check(typeof part.name === 'string', 'tool')
    }
    const ends = []
    for (const { part, start, end } of content.boilerplate ?? []) {
      check((ends[part] ?? 0) <= start && start < end && end <= content.parts[part].text.length, 'boilerplate')
      ends[part] = end
    }
    splitBoilerplate(content)
  }
}
