import { normalize } from 'node:path'
import type { Binding } from './binding.js'
import type { OpenedFile } from './find-change.js'
import { withSlashes } from './layouts/layouts.js'
import { activePathOf, archivedPathOf } from './layouts/qwen-code.js'
import { findKnown } from './scan.js'
import { SourceWriter } from './source-writer.js'

// Qwen Code archives a chat by renaming it, and a crash can leave it in both places. The active copy wins then.

export const SHADOWED =
  'The session is both active and archived. The active copy is shown, and the archived one is only kept.'

/** Whether the file is an archived copy of a chat that is active too. */
export function isShadowed({ path, bytes }: OpenedFile): boolean {
  const active = activePathOf(withSlashes(path))
  return active !== undefined && bytes.differsFromFileAt(active)
}

/** Stops reading the archived copy of an active chat. No sync would look at it, since it has not changed. */
export async function shadowArchivedCopy(
  { log, intake, onEvent, warn }: Binding,
  sessionId: string,
  { path, bytes }: OpenedFile,
): Promise<void> {
  const archived = archivedPathOf(withSlashes(path))
  const known = archived && bytes.differsFromFileAt(archived) && (await findKnown(log, normalize(archived), sessionId))
  if (!known || known.detail.shadowed) return
  const { format, size, stat } = known.detail
  SourceWriter.of(intake, known, onEvent).open(
    { format, mode: 'lines', shadowed: true },
    { offset: size, line: 1 },
    { stat },
  )
  warn({ kind: 'skipped', message: SHADOWED })
}
