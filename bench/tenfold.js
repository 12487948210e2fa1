/** How the time of a command grows. Both results hold a run for each command, one for the `start` alone, and their `megabytes`. */
export function timeAtTenfold(command, usual, large) {
  const workMs = (results) => results[command].ms - results.start.ms
  const show = (results) => `${(workMs(results) / 1000).toFixed(1)} s for ${results.megabytes.toFixed(0)} MB`
  return {
    name: `time of \`${command}\` at ten times the size`,
    value: workMs(large) / workMs(usual),
    atMost: 10,
    detail: `${show(large)}, ${show(usual)}`,
  }
}
