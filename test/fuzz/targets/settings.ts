import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { AGENTS } from '../../../src/agents/agents.js'
import { JournalError } from '../../../src/model/journal-error.js'
import { hookInSettings } from '../../../src/sources/hook/hook-settings.js'
import type { Chance } from '../chance.js'
import { anyText, mutateBytes, mutateValue, toJson } from '../mutate.js'
import type { Target } from '../target.js'

const HOOKS = AGENTS.flatMap(({ hook }) => (hook && 'settings' in hook ? hook : []))
const WORDS = ['hooks', 'command', 'state', 'Stop', '[hooks.state."', '"]', '\n[hooks]\n', ' = ', '"""', 'trusted_hash']
const TOML =
  'model = "a" # mine\n\n[features]\nhooks = true\n\n[hooks.state."/x:stop:0:0"]\ntrusted_hash = "sha256:1"\n'

/** An install works and an uninstall gives back every byte, or the install is refused and changes nothing. */
export const settings: Target = () => async (chance) => {
  const hook = chance.pick(HOOKS)
  const [path, config] = [hook.settings(), join(dirname(hook.settings()), 'config.toml')]
  mkdirSync(dirname(path), { recursive: true })
  const text = Buffer.from(settingsText(chance, hook))
  writeFileSync(path, chance.oneIn(4) ? mutateBytes(chance, text, WORDS) : text)
  if (hook.trust) writeFileSync(config, chance.oneIn(2) ? mutateBytes(chance, Buffer.from(TOML), WORDS) : TOML)
  const contents = () => [path, config].map((file) => existsSync(file) && readFileSync(file, 'latin1'))
  const before = contents()

  const place = hookInSettings(hook, path)
  const isInstalled = await place.install('run').catch((error) => {
    if (!(error instanceof JournalError)) throw error
  })
  if (isInstalled) {
    const { commands } = await place.inspect(async () => true)
    assert.equal(commands.length, Object.keys(hook.events).length)
    assert.equal(await place.install('run'), false)
    await place.uninstall()
  }
  assert.deepEqual(contents(), before)
}

function settingsText(chance: Chance, { events, allowsComments }): string {
  const group = { matcher: '*', hooks: [{ type: 'command', command: 'say done' }] }
  const lists = Object.keys(events).flatMap((event) => (chance.oneIn(2) ? [[event, chance.pick([[], [group]])]] : []))
  const seed = chance.pick([{}, { model: 'a' }, { hooks: {} }, { env: { A: '1' }, hooks: Object.fromEntries(lists) }])
  const json = toJson(chance.oneIn(3) ? seed : mutateValue(chance, seed, WORDS), chance.pick(['', ' ', '\t', '    ']))
  const comment = () => chance.pick([`/* ${anyText(chance, WORDS).replaceAll('*/', '')} */`, '// a, "b" }\n'])
  const gap = () => (allowsComments && chance.oneIn(2) ? comment() : chance.pick([' ', '\n', '\r\n', '\n\t', '\n  ']))
  let gaps = chance.below(6)
  return json.replace(/"(?:[^"\\]|\\.)*"|[{}[\],:]/g, (token) =>
    chance.oneIn(4) && gaps-- > 0 ? token + gap() : token,
  )
}
