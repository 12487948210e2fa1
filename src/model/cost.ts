export interface Cost {
  /** In US dollars at list prices, for the calls whose model has a price. */
  costUsd: number
  /** The models that have none, and whose calls `costUsd` therefore leaves out. */
  unpriced: string[]
}

/** `$1,234.56` or `<$0.01`. A `+` says that some calls have no price. */
export function formatCost({ costUsd, unpriced }: Cost): string {
  const more = unpriced.length > 0 ? '+' : ''
  if (costUsd === 0 && more) return 'no price'
  if (costUsd > 0 && costUsd < 0.005) return `<$0.01${more}`
  return `$${costUsd.toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ',')}${more}`
}

export const USAGE_GROUPINGS = ['day', 'month', 'model', 'session', 'project', 'agent'] as const

export type UsageGrouping = (typeof USAGE_GROUPINGS)[number]
