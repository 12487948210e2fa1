/** What the nth append to a session holds: one to three messages, of which some span several database pages. */
export function batch(sessionId, n) {
  return Array.from({ length: 1 + (n % 3) }, (_, index) => ({
    id: `m${n}.${index}`,
    role: index % 2 ? 'assistant' : 'user',
    content: Array.from({ length: n % 7 ? 3 : 600 }, (_, word) => Math.sin(n + word)).join(` ${sessionId} `),
    timestamp: new Date(Date.UTC(2026, 0, 1, 0, 0, n, index)).toISOString(),
    ...(index % 2 && { model: 'model-a', usage: { input_tokens: n, output_tokens: 5 } }),
  }))
}
