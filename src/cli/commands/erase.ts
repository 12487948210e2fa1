import { isUtf8 } from 'node:buffer'
import { buffer } from 'node:stream/consumers'
import { Argument, Option } from 'commander'
import type { EraseResult } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { type Command, EXIT } from '../command.js'
import { plural } from '../output/wording.js'
import { describeCopies, KEPT_ELSEWHERE } from './purge.js'

export const erase: Command<{ stdin?: boolean; files?: boolean; yes?: boolean }, EraseResult> = {
  name: 'erase',
  summary: 'mask a secret wherever it is stored, for good, and say where copies remain',
  details: [
    'The text itself is never an argument. Without `--yes` it is a dry run. An unknown fingerprint or a refusal exits with 2, and changes nothing.',
  ],
  needsPerson:
    'a copy remains, the text cannot be masked somewhere, a compressed file is lost whole, or the bytes are still on disk',
  arguments: [new Argument('[fingerprint...]', 'of secrets that the command secrets lists')],
  options: [
    new Option('--stdin', 'take the text from standard input, without its last line break'),
    new Option('--files', "mask the agents' own files too"),
    new Option('--yes', 'do it; without this, only say what would be done'),
  ],
  examples: [
    ['erase 3fa85c1e09b7 --files --yes', 'mask a secret that was found'],
    ['erase --stdin < secret.txt', 'see where the text is'],
    ['erase --stdin --yes < secret.txt', 'mask it'],
  ],

  async run(invocation, fingerprints, { stdin, files, yes }) {
    const { output } = invocation
    if (!stdin && fingerprints.length === 0)
      throw invalidInput('Say what to erase: give fingerprints, or --stdin and the text on standard input.')
    if (stdin && process.stdin.isTTY) await output.note('Paste the text, then press Enter and Ctrl-D.')
    const text = stdin ? await readText() : undefined
    const journal = await invocation.openToChange({ dryRun: !yes })
    const result = await invocation.work('Erasing', (work) =>
      journal.erase({ text, fingerprints, files, yes, ...work }),
    )

    const { count, sessions, unmasked } = result
    const amount = `${plural(count, 'occurrence')} in ${plural(sessions.length, 'session')}`
    if (output.json) await output.document(result)
    else if (count === 0) await output.note(unmasked ? 'Nothing can be masked.' : 'The journal does not have the text.')
    else {
      for (const id of sessions) await output.line(`${yes ? 'erased from' : 'would erase from'}  ${id}`)
      await output.note(yes ? `Masked ${amount}. ${ROTATE}` : `Nothing was changed. Add --yes to mask ${amount}.`)
    }
    for (const path of output.json ? [] : (result.maskedFiles ?? []))
      await output.line(`${yes ? 'masked' : 'would mask'}  ${path}`)
    const warnings = warningsOf(result, yes)
    await output.flush()
    for (const warning of warnings) output.warn(warning)
    if (await invocation.hasRemote()) {
      if (yes && count > 0) await output.note(KEPT_ELSEWHERE)
      await output.note(NOT_SEARCHED)
    }
    return warnings.length > 0 ? EXIT.needsPerson : EXIT.done
  },
}

const ROTATE = 'If it is a key or a password, rotate it: erasing does not make it safe again.'

const NOT_SEARCHED = 'What only another machine has was not searched. Once all have synced, erase again.'

async function readText(): Promise<string> {
  const bytes = await buffer(process.stdin)
  if (!isUtf8(bytes)) throw invalidInput('The text on standard input is not UTF-8.')
  const text = new TextDecoder().decode(bytes).replace(/\r?\n$/, '')
  if (text === '') throw invalidInput('Standard input has no text.')
  return text
}

function warningsOf(result: EraseResult, yes: boolean | undefined): string[] {
  const { remaining, unmasked = [], blanked = [], pending } = result
  return [
    ...blanked.map((path) => `The journal ${yes ? 'has lost' : 'would lose'} all of ${path}, since it is compressed.`),
    ...unmasked.map(
      ({ sessionId, count, position }) =>
        `The text cannot be masked in an id, a path, a time or a header, and stays there: ${plural(count, 'place')} in ${sessionId ?? 'the journal'}, from the event at position ${position} on.`,
    ),
    ...(yes ? describeCopies('the text', remaining) : []),
    ...(pending
      ? [
          'The text is unreadable, but its bytes are still on disk. Close what reads the journal, and run: session-journal vacuum',
        ]
      : []),
  ]
}
