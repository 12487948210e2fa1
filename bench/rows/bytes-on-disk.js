import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { inScratch } from '../scratch.js'
import { bare } from '../stores/bare.js'
import { journal } from '../stores/journal.js'
import { syncing } from '../workloads.js'

export async function* measure(transcripts) {
  const perSyncedByte = (openStore) =>
    inScratch(async (folder) => {
      await syncing(transcripts)(openStore, folder)
      return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0) / transcripts.bytes
    })

  yield {
    name: 'bytes on disk per synced byte',
    value: await perSyncedByte(journal),
    atMost: 0.7,
    detail: `bare takes ${(await perSyncedByte(bare)).toFixed(2)}×`,
  }
}
