import { Argument } from 'commander'
import { invalidInput } from '../../model/journal-error.js'
import type { Command } from '../command.js'

/** Far above a key with its comments. */
const INPUT_BYTES = 64 * 1024

export const key: Command<object, { key: string; path: string }> = {
  name: 'key',
  summary: 'make the key that encrypts backups and the remote, or take it from standard input',
  arguments: [new Argument('<action>', 'neither replaces a key').choices(['create', 'import'])],
  examples: [
    ['key create', 'once, on the first machine'],
    ['key import < key.txt', 'on each other machine'],
  ],

  async run({ output }, [action]) {
    const { createKey, importKey } = await import('../../index.js')
    if (action === 'create') {
      const made = await createKey()
      await output.report(made, ({ key }) => [key])
      await output.note(`The key is kept in ${made.path}.`)
      output.warn(
        'A lost key is a lost backup: nobody can read it or get the key back. Keep a copy away from this machine, such as in a password manager.',
      )
      return
    }
    if (process.stdin.isTTY) await output.note('Paste the key, then press Enter and Ctrl-D.')
    const kept = await importKey(await readInput())
    await output.report(kept, ({ path }) => [`The key is kept in ${path}.`])
    if (process.env.SESSION_JOURNAL_KEY?.includes(kept.key) === false && process.env.SESSION_JOURNAL_KEY !== '')
      output.warn('SESSION_JOURNAL_KEY has another key, which is used instead. Unset it to use this one.')
  },
}

async function readInput(): Promise<string> {
  let text = ''
  for await (const piece of process.stdin.setEncoding('utf8')) {
    text += piece
    if (text.length > INPUT_BYTES) throw invalidInput('Standard input is too long to be a key.')
  }
  return text
}
