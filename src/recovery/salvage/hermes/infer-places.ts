import { ensure } from '../../../model/ensure.js'
import type { History } from './column-history.js'
import { ACTIVE, BIRTH, kindOf } from './column-kinds.js'
import type { Evidence } from './evidence.js'

/** For each column, the places in a row that the fitting layouts give it. */
export type Places = Map<string, Set<number>>

/** A place beyond every row, for a layout that lacks the column. */
const NOWHERE = Number.POSITIVE_INFINITY
/** The share of rows that may contradict a layout. A few damaged rows must not cost all the others their columns. */
const TOLERANCE = 0.1

// A contradiction costs 1. These only choose among layouts that fit, and are powers of two so that equal sums are equal.
/** A newer Hermes appended columns. */
const NEWER_COST = 1 / 128
/** A counter or a flag is NULL, though it has a default. */
const NULL_COST = 1 / 64
/** `active` is not the flag that was set last, though a compaction leaves active rows behind those that it marks. */
const OUTLIVED_COST = 1 / 64

/** A table at some version, by the cheapest ways to have got there. The cost counts the rows and cells that speak against them. */
interface Stage {
  columns: string[]
  cost: number
  upgrades: { from: Stage; added: string[] }[]
}

/**
 * A table is created with one version's columns, and each upgrade appends those that it lacks. So a narrow row is laid
 * out as the start of a wide one, and rows of every width are evidence for one order. There are millions of upgrade
 * paths, but what can follow depends only on which columns exist, so they are searched as a graph of such stages.
 * Gives `undefined` when no layout fits.
 */
export function inferPlaces(history: History, evidence: Evidence): Places | undefined {
  const latest = history.at(-1) as string[]
  const totalCost = ({ columns, cost }: Stage): number => {
    const wider = evidence.rowsBetween(columns.length)
    return cost + (latest.every((name) => columns.includes(name)) ? Math.min(wider, NEWER_COST) : wider)
  }
  const stages = stagesOf(history, evidence)
  const least = Math.min(...stages.map(totalCost))
  if (Math.floor(least) > evidence.rowsBetween(0) * TOLERANCE) return undefined
  return placesOnPathsTo(stages.filter((stage) => totalCost(stage) === least))
}

function stagesOf(history: History, evidence: Evidence): Stage[] {
  const empty: Stage = { columns: [], cost: 0, upgrades: [] }
  const stages = new Map<string, Stage>()
  for (const [version, declared] of history.entries()) {
    for (const from of [empty, ...stages.values()]) {
      const added = declared.filter((name) => !from.columns.includes(name))
      const columns = [...from.columns, ...added]
      if (columns.length > evidence.widest) continue
      const start = from.columns.length
      const misfits = added.reduce((sum, name, index) => sum + costOf(name, start + index, evidence), 0)
      const cost = from.cost + misfits + evidence.rowsBetween(start, columns.length)

      const stage = ensure(stages, `${version} ${columns.toSorted()}`, () => ({ columns, cost, upgrades: [] }))
      if (cost < stage.cost) Object.assign(stage, { cost, upgrades: [] })
      if (cost === stage.cost) stage.upgrades.push({ from, added })
    }
  }
  return [...stages.values()]
}

function costOf(name: string, place: number, evidence: Evidence): number {
  const kind = kindOf(name)
  return (
    evidence.misfits(kind, place) +
    (kind.fallback && evidence.hasNull(place) ? NULL_COST : 0) +
    (kind === ACTIVE && evidence.isOutlived(place) ? OUTLIVED_COST : 0)
  )
}

function placesOnPathsTo(ends: Stage[]): Places {
  const places: Places = new Map(ends.flatMap(({ columns }) => columns.map((name) => [name, new Set()])))
  const visited = new Set(ends)
  for (const { upgrades } of visited) {
    for (const { from, added } of upgrades) {
      for (const [index, name] of added.entries()) places.get(name)?.add(from.columns.length + index)
      visited.add(from)
    }
  }
  for (const [name, found] of places) if (ends.some(({ columns }) => !columns.includes(name))) found.add(NOWHERE)
  return places
}

/** What holds even when no layout fits: the columns that every version starts with, and that the first time is the row's own. */
export function certainPlaces(history: History, evidence: Evidence): Places {
  const [first] = history
  const moved = first.findIndex((name, place) => history.some((declared) => declared[place] !== name))
  const places: Places = new Map(first.slice(0, moved).map((name, place) => [name, new Set([place])]))
  const birth = first.find((name) => kindOf(name) === BIRTH)
  const isTime = (place: number): boolean => evidence.misfits(BIRTH, place) < evidence.rowsBetween(place) / 2
  const place = [...Array(evidence.widest).keys()].find(isTime)
  return birth && place ? places.set(birth, new Set([place])) : places
}
