import { verify } from 'hono/jwt'
import { isName } from '../model/check.js'

/** Who asks, and what they may do. Without a tenant it is the journal's owner. */
export interface Caller {
  tenant?: string
  readOnly?: boolean
  /** It has no token, and came through a proxy or under another name than loopback's, so it may be on another machine. */
  isProxied?: boolean
  /** When the token runs out, in milliseconds since 1970. */
  expiresAt?: number
}

/** Reads a bearer token as a tenant's JWT. It gives nothing for one that is not valid now. */
export function tenantTokenReader(secret: string): (token: string) => Promise<Caller | undefined> {
  // Given as text, a secret with the word PUBLIC or PRIVATE in it would be taken for a PEM file.
  const key = crypto.subtle.importKey('raw', Buffer.from(secret), { name: 'HMAC', hash: 'SHA-256' }, false, ['verify'])
  return async (token) => {
    // The signer's clock may be ahead of this one, so `iat` is not checked.
    const claims = await verify(token, await key, { alg: 'HS256', iat: false }).catch(() => undefined)
    if (!isName(claims?.sub) || typeof claims.exp !== 'number') return undefined
    return { tenant: claims.sub, readOnly: !mayWrite(claims.scope), expiresAt: claims.exp * 1000 }
  }
}

/** A scope that is given must say so. A misspelt `read` then allows less, not more. */
function mayWrite(scope: unknown): boolean {
  return scope === undefined || (typeof scope === 'string' && scope.split(' ').includes('write'))
}
