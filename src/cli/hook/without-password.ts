/** A journal's target with no secret in it. A file's path has none. */
export function withoutPassword(target: string): string {
  if (!target.includes('://')) return target
  const [address = '', ...query] = target.trim().split('?')
  const parameters = query
    .join('?')
    .split('&')
    .filter((parameter) => parameter && !isSecret(parameter))
  const bare = address.replace(/(:\/\/[^:@/]*):.*@/, '$1@')
  return parameters.length > 0 ? `${bare}?${parameters.join('&')}` : bare
}

function isSecret(parameter: string): boolean {
  return [...new URLSearchParams(parameter).keys()].some((name) => /password$/i.test(name))
}
