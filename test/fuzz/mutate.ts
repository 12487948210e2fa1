import type { Chance } from './chance.js'

/** Long enough that quadratic work overruns a case's time. */
const RUN_LENGTH = 200_000
const NUMBERS = [0, 1, 2, 3, -1, 0.5, 255, 2 ** 31, 2 ** 32, 2 ** 53, -(2 ** 53), 1_767_225_600, 8.64e15 + 1, 1e308]
const INHERITED = ['__proto__', 'constructor', 'toString', 'valueOf', 'hasOwnProperty', 'toJSON', 'length']
const SIGNS = [...' \n\t\0"\\/<>[]{}():,#*-_.0aé😀', '\r\n', '\ud800', '</', '{"', '":', '/*', '//', '$&', '../']
const TIMES = ['2026-01-01T00:00:00Z', '0000-00-00', '9999-12-31T23:59:59-23:59', '+275760-09-13T00:00:00Z']
/** JSON that `JSON.stringify` cannot write. A value names one as `raw:<index>`. */
const RAW = ['1e999', '-0', '9'.repeat(400), ...[250, 5000, 100_000].map((n) => '['.repeat(n) + ']'.repeat(n))]

/** Half are a short text repeated at length, with a beginning that a pattern takes and an end that it refuses. */
export function anyText(chance: Chance, words: readonly string[]): string {
  const word = () => chance.pick(words)
  const [name, sign] = [word(), () => chance.pick(SIGNS)]
  const tag = () => chance.pick([`<${name}>`, `</${name}>`, `<${name} `])
  const phrase = (most) => chance.some(most, () => chance.either(word, word, sign, sign, tag)).join('')
  if (!chance.oneIn(6)) return phrase(8)
  const unit = phrase(3) || ' '
  return (chance.oneIn(3) ? '' : phrase(2)) + unit.repeat(Math.ceil(RUN_LENGTH / unit.length)) + phrase(2)
}

export function anyValue(chance: Chance, words: readonly string[], depth = 2): unknown {
  const inner = () => anyValue(chance, words, depth - 1)
  const key = () => chance.pick(chance.oneIn(2) ? INHERITED : words)
  return chance.either(
    () => chance.pick([null, true, false, '', [], {}, [null]]),
    () => chance.pick(NUMBERS),
    () => chance.pick(chance.pick([INHERITED, INHERITED, TIMES])),
    () => chance.pick(words),
    () => anyText(chance, words),
    () => (chance.oneIn(3) ? `raw:${chance.below(RAW.length)}` : { toString: null }),
    () => (depth > 0 ? chance.some(3, inner) : []),
    () => (depth > 0 ? Object.fromEntries(chance.some(3, () => [key(), inner()])) : {}),
  )
}

export function toJson(value: unknown, indent?: string): string {
  return JSON.stringify(value, null, indent).replace(/"raw:(\d)"/g, (_, index) => RAW[index])
}

/** An assignment to `__proto__` would change the prototype, where parsing makes a property. */
export function put(holder: object, key: string, value: unknown): void {
  Object.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true })
}

/** A copy with a few values replaced, removed, added or repeated. One taken from elsewhere in it makes ids collide and parents loop. */
export function mutateValue<T>(chance: Chance, original: T, words: readonly string[]): T {
  const copy = structuredClone(original)
  const slotsIn = (holder) =>
    Object.entries(holder).flatMap(([key, value]) => [
      { holder, key, value },
      ...(value && typeof value === 'object' ? slotsIn(value) : []),
    ])
  const slots = slotsIn(copy)
  if (slots.length === 0) return copy
  chance.some(3, () => {
    const { holder, key, value } = chance.pick(slots)
    const alike = slots.filter(
      (slot) => typeof slot.value === typeof value && (slot.key === key || /id$/i.test(slot.key)),
    )
    const replace = () => put(holder, key, anyValue(chance, words))
    if (Array.isArray(holder) && chance.oneIn(2))
      return holder.splice(chance.below(holder.length), chance.below(2), ...(chance.oneIn(2) ? [value] : []))
    chance.either(
      replace,
      replace,
      () => put(holder, key, structuredClone(chance.pick(alike).value)),
      () => put(holder, key, typeof value === 'number' ? value + chance.pick([-1, 1]) : anyText(chance, words)),
      () => Array.isArray(holder) || delete holder[key],
      () =>
        Array.isArray(holder) || put(holder, chance.pick([...INHERITED, chance.pick(words)]), anyValue(chance, words)),
    )
  })
  return copy
}

export function mutateBytes(chance: Chance, original: Buffer, words: readonly string[] = SIGNS): Buffer {
  let bytes = original
  chance.some(3, () => {
    const at = chance.below(bytes.length + 1)
    const length = Math.min(1 + chance.below(chance.pick([1, 8, 600])), bytes.length - at)
    const from = chance.below(bytes.length)
    const [removed, added] = chance.either(
      () => [length, Buffer.from(Array.from({ length }, () => chance.below(256)))],
      () => [length, Buffer.alloc(length, chance.pick([0, 0x80, 0xff]))],
      () => [chance.pick([0, length]), bytes.subarray(from, from + length)],
      () => [chance.oneIn(4) ? bytes.length : length, Buffer.alloc(0)],
      () => [0, Buffer.from(anyText(chance, words))],
    )
    bytes = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)])
  })
  return bytes
}
