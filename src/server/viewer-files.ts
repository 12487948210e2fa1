import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { respond } from './responses.js'

/** Even if a transcript's text became markup, it could run nothing and load nothing. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  'img-src data: blob:',
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ')

export const VIEWER_FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/viewer.js', name: 'viewer.js', type: 'text/javascript' },
  { path: '/viewer.css', name: 'viewer.css', type: 'text/css' },
] as const

/** The library's files are beside the viewer's folder, and the command's are one level down. */
function urlOf(name: string): URL {
  const beside = new URL(`viewer/${name}`, import.meta.url)
  return existsSync(beside) ? beside : new URL(`../viewer/${name}`, import.meta.url)
}

export async function viewerFile({ name, type }: (typeof VIEWER_FILES)[number], url: string): Promise<Response> {
  let text = await readFile(urlOf(name), 'utf8')
  // Mounted at /journal, the page is not inside the folder that its files are in.
  const mount = (new URL(url).pathname.split('/').at(-1) as string).replace(/[^\w%.-]/g, encodeURIComponent)
  if (name === 'index.html' && mount) text = text.replaceAll('="viewer.', () => `="./${mount}/viewer.`)
  return respond(text, `${type}; charset=utf-8`, 200, {
    'Content-Security-Policy': POLICY,
    'Referrer-Policy': 'no-referrer',
  })
}
