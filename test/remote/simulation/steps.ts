import { seeded } from '../../support/seeded.js'

export const MACHINES = 3

/** How often each action is drawn. `World` has a method for each. */
const WEIGHTS = {
  append: 10,
  converse: 10,
  restore: 8,
  rename: 4,
  tag: 3,
  archive: 2,
  delete: 2,
  rewind: 3,
  erase: 3,
  purge: 1,
  sync: 14,
  syncHalfDelivered: 5,
  syncWithFault: 6,
  syncKilled: 2,
  setClock: 2,
  reopen: 1,
}
const DECK = Object.entries(WEIGHTS).flatMap(([action, weight]) => Array(weight).fill(action))

export interface Step {
  /** Its place in the whole run. It names what the step writes, so any steps can be left out to shrink a failure. */
  n: number
  action: keyof typeof WEIGHTS | 'lose'
  machine: number
  /** Each choice is taken modulo the number of things to choose from. */
  choices: [number, number, number]
}

/** One machine is lost in the second half. */
export function stepsOf(seed: number, count: number): Step[] {
  const draw = seeded(`machines ${seed}`)
  const loss = draw(Math.floor(count / 2), count - 5)
  return Array.from({ length: count }, (_, index) => ({
    n: index + 1,
    action: index === loss ? 'lose' : DECK[draw(0, DECK.length - 1)],
    machine: draw(0, MACHINES - 1),
    choices: [draw(0, 839), draw(0, 839), draw(0, 839)],
  }))
}

export const pick = (list, choice: number) => list[choice % list.length]
