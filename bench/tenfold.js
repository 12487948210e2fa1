/** How the time of a command grows. Both results hold a run for each command, and the `megabytes` that it handled. */
export function timeAtTenfold(command, usual, large) {
  const show = (results) => `${(results[command].ms / 1000).toFixed(1)} s for ${results.megabytes.toFixed(0)} MB`
  return {
    name: `time of \`${command}\` at ten times the size`,
    value: large[command].ms / usual[command].ms,
    atMost: 10,
    detail: `${show(large)}, ${show(usual)}`,
  }
}
