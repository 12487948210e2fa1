import { inDataFolder } from '../../model/journal-name.js'
import { asArray, asText, tryParse } from '../../model/json.js'
import { readSettings, type SettingsFile } from './settings-file.js'

/** It lists the files that `--settings` put a hook in, which an audit could not find otherwise. */
const list = (): SettingsFile => readSettings(inDataFolder('hooks.json'), () => {})

const pathsIn = ({ text = '' }: SettingsFile): string[] => asArray(tryParse(text)).flatMap((path) => asText(path) ?? [])

export function namedSettings(): string[] {
  return pathsIn(list())
}

export async function rememberSettings(path: string, hasHook: boolean): Promise<void> {
  const file = list()
  const paths = [...pathsIn(file).filter((known) => known !== path), ...(hasHook ? [path] : [])]
  await file.save(paths.length > 0 ? `${JSON.stringify(paths)}\n` : undefined)
}
