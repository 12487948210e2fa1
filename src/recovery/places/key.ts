import { existsSync, readFileSync } from 'node:fs'
import { link, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { check, is } from '../../model/check.js'
import { codeOf, invalidInput, JournalError, toJournalError } from '../../model/journal-error.js'
import { inDataFolder } from '../../model/journal-name.js'
import { syncFolder, unfinishedName, writeFileSafely } from '../../sources/write-file.js'

const VARIABLE = 'SESSION_JOURNAL_KEY'

export interface Key {
  /** An age identity. Whoever has it can read the backups, and nobody else can. */
  key: string
  /** The file that keeps it. */
  path: string
}

export class WrongKey extends JournalError {
  constructor(location: string, keyPath: string) {
    super(
      'invalid_input',
      `The key in ${keyPath} is not the one that ${location} was encrypted with. Set ${VARIABLE} to that key.`,
    )
  }
}

const keyFile = (): string => inDataFolder('key.txt')

/** The variable's key, else the file's. */
export async function currentKey(): Promise<Key> {
  const given = process.env[VARIABLE]
  if (given) return { key: await identityIn(given, VARIABLE), path: VARIABLE }
  const path = keyFile()
  if (existsSync(path)) return { key: await identityIn(readFileSync(path, 'utf8'), path), path }
  throw invalidInput(
    `There is no encryption key. If you have one, set ${VARIABLE}, or run: session-journal key import. For a first backup, run: session-journal key create`,
  )
}

/** Makes the key of encrypted backups, and keeps it in a private file. Keep a copy elsewhere: a lost key is a lost backup. */
export async function createKey(): Promise<Key> {
  // The key that a person then copies to a safe place would open none of their backups.
  if (process.env[VARIABLE]) throw invalidInput(`There is a key already, in ${VARIABLE}. Use it, or unset it first.`)
  const { generateX25519Identity } = await import('age-encryption')
  return keep(await generateX25519Identity())
}

/** Keeps a key that was made elsewhere, by `createKey` or `age-keygen`. It never replaces another. */
export async function importKey(text: string): Promise<Key> {
  check('The key', text, is.text)
  return keep(await identityIn(text, 'What was given'))
}

/** No message repeats the text, which may be a key with one wrong letter. */
async function identityIn(text: string, source: string): Promise<string> {
  const { identityToRecipient } = await import('age-encryption')
  if (text.includes('\0')) throw invalidInput(`${source} seems to be UTF-16, as PowerShell writes. Save it as UTF-8.`)
  const lines = text.split('\n').map((line) => line.trim())
  const [key = '', ...others] = lines.filter((line) => line && !line.startsWith('#'))
  if (others.length === 0 && (await identityToRecipient(key).catch(() => undefined))) return key
  throw invalidInput(
    `${source} is not a key. A key is one line that starts with AGE-SECRET-KEY-. Copy it again, whole.`,
  )
}

async function keep(key: string): Promise<Key> {
  const path = keyFile()
  const draft = join(dirname(path), unfinishedName())
  try {
    await writeFileSafely(draft, [Buffer.from(`${key}\n`)])
    // Unlike a rename, a link cannot replace a key that has appeared meanwhile.
    await link(draft, path).finally(() => rm(draft))
    await syncFolder(dirname(path))
  } catch (error) {
    if (codeOf(error) !== 'EEXIST' || !existsSync(path)) throw toJournalError(error)
    if ((await identityIn(readFileSync(path, 'utf8'), path)) !== key) {
      throw invalidInput(
        `There is a key already, in ${path}, and backups may need it. To use another, set ${VARIABLE}, or move that file away.`,
      )
    }
  }
  return { key, path }
}
