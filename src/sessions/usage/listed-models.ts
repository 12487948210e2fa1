import { calcPrice, findProvider, type MatchLogic, type PriceCalculation } from '@pydantic/genai-prices'

export interface ListedModel extends Pick<PriceCalculation, 'model' | 'provider'> {
  /** The name by which its provider's list finds it. */
  name: string
}

/** The model in its maker's price list, or in that of the reseller whose form its name has. */
export function findListed(given: string): ListedModel | undefined {
  for (const [name, providerId] of placesToLook(given.replace(/\[1m\]$/, ''))) {
    const found = calcPrice({}, name, { providerId })
    if (found && isNamed(name, found.model.id, found.model.match)) return { name, ...found }
  }
  return undefined
}

/** Such as `us.anthropic.…`: perhaps a region, and then the maker. */
const BEDROCK_NAME = /^([a-z-]+\.)?[a-z]+\.[a-z]/

function placesToLook(name: string): [name: string, providerId?: string][] {
  if (BEDROCK_NAME.test(name)) return [[name, 'aws'], [name]]
  const [, prefix, rest] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (!prefix || !rest) return [[name], [name, 'openai']]
  if (prefix === 'models') return [[rest, 'google']]
  const provider = findProvider({ providerId: prefix })
  return [[name], ...(provider ? [[rest, provider.id] as [string, string]] : []), [name, 'openrouter']]
}

/** What names a release of a model, and no other model: a date, a number such as `001`, `latest`, `preview`, or Bedrock's version. */
const RELEASE = /([-@](20\d\d-?\d\d-?\d\d|00\d|latest|preview(-\d\d-(20)?\d\d)?|v\d+:\d+))+$/

const withoutRelease = (name: string): string => name.toLowerCase().replace(RELEASE, '')

/**
 * The lists also match by a name's start or a part of it, which would price `opus-4-10` as `opus-4-1`.
 * Here the whole name must be one that they spell out.
 */
function isNamed(name: string, id: string, match: MatchLogic): boolean {
  const bare = withoutRelease(name)
  const isSame = (listed: string): boolean => withoutRelease(listed) === bare
  function spellsOut(rule: MatchLogic): boolean {
    if ('or' in rule) return rule.or.some(spellsOut)
    if ('and' in rule) return rule.and.some(spellsOut)
    if ('regex' in rule) return [name, bare].some((text) => new RegExp(rule.regex).exec(text)?.[0] === text)
    const [listed = ''] = Object.values<string>(rule)
    // Bedrock puts a region before the name.
    return isSame(listed) || (BEDROCK_NAME.test(name) && bare.endsWith(`.${withoutRelease(listed)}`))
  }
  return isSame(id) || spellsOut(match)
}
