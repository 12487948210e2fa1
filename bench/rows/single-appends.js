import { appendRates } from '../against-peers.js'

export const measure = (transcripts) =>
  appendRates(transcripts, {
    title: 'awaited single appends',
    baseline: 'bare',
    sessions: 1,
    messages: 2000,
    // LangGraph slows as a thread grows, so a short one favours it.
    fewer: { LangGraph: 100 },
    ofBare: 0.5,
    ofPeer: 1.5,
  })
