import { readFileSync, writeSync } from 'node:fs'

/** On Linux `maxRSS` starts at the size of the parent process, so there the kernel's own mark is read. */
function peakKibibytes() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
}

process.on('exit', () => writeSync(3, String(peakKibibytes() * 1024)))
