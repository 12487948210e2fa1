import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { shellWord } from '../../src/model/shell-word.js'
import { scratch, write } from './scratch.js'

/** What each program does to the files `enabled` and `running`, by its arguments. */
const MANAGERS = {
  systemctl: `case "$2" in
    is-enabled) test -f enabled ;; is-active) test -f running ;;
    enable) : >enabled ;; restart) : >running ;; disable) /bin/rm -f enabled running ;; esac`,
  launchctl: `case "$1 $2" in
    'print gui/'*/*) test -f enabled && if test -f running; then echo '\tstate = running'; fi ;;
    bootstrap*) ! test -f enabled && : >enabled && : >running ;; bootout*) /bin/rm -f enabled running ;; esac`,
  schtasks:
    'case "$1" in /Create) : >enabled ;; /Run) : >running ;; /End) /bin/rm -f running ;; /Delete) /bin/rm enabled ;; esac',
  'powershell.exe': 'if test -f running; then echo Running; elif test -f enabled; then echo Ready; fi',
}

export function writeProgram(path, text) {
  chmodSync(write(path, `#!/bin/sh\n${text}\n`), 0o755)
  return path
}

/** Stand-ins for the service managers. `bin` must be the whole PATH, so that no real one is ever found. */
export function standInManagers() {
  const bin = scratch()
  for (const [name, text] of Object.entries(MANAGERS)) {
    const refusal = 'if test -f "refuses-$2"; then echo "Access denied" >&2; exit 1; fi'
    writeProgram(join(bin, name), `cd ${shellWord(bin)}; echo "$*" >>calls\n${refusal}\n${text}`)
  }
  return {
    bin,
    calls: () => (existsSync(join(bin, 'calls')) ? readFileSync(join(bin, 'calls'), 'utf8') : ''),
    is: (state) => existsSync(join(bin, state)),
    lose: (state) => rmSync(join(bin, state)),
    refuse: (verb) => write(join(bin, `refuses-${verb}`), ''),
  }
}
