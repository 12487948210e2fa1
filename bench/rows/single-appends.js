import { againstBare } from '../against-bare.js'
import { appending } from '../workloads.js'

const MESSAGES = 2000

export async function* measure(transcripts) {
  const speed = await againstBare(appending(transcripts.messages(MESSAGES), 1), MESSAGES, 'messages')
  yield { name: 'awaited single appends, speed against bare', atLeast: 0.5, ...speed }
}
