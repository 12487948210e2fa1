import { appendRates } from '../against-peers.js'

const SESSIONS = 64

export const measure = (transcripts) =>
  appendRates(transcripts, {
    title: `${SESSIONS} sessions at once`,
    baseline: `bare commits of ${SESSIONS}`,
    sessions: SESSIONS,
    messages: SESSIONS * 64,
    // LangGraph slows as its threads grow, so short ones favour it.
    fewer: { LangGraph: SESSIONS * 16 },
    ofBare: 0.3,
    ofPeer: 4,
  })
