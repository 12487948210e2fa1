export interface Progress {
  done: number
  total: number
  unit: 'bytes' | 'events' | 'files' | 'sessions'
}

/** What all long work takes. Aborting keeps what is committed, and running again goes on from there. */
export interface WorkOptions {
  onProgress?: (progress: Progress) => void
  signal?: AbortSignal
}
