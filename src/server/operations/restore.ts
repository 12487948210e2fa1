import { z } from '@hono/zod-openapi'
import { sessionNotFound } from '../../sessions/resolve-session.js'
import { forbidden } from '../guard.js'
import { type Operation, operation, ownerOperation } from '../operation.js'
import { options, text } from '../schemas.js'

export const RESTORE: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/permissions',
    summary: 'Say whether the caller may restore files',
    result: z.object({ restore: z.boolean() }),
    handle: async ({ mayRestore }) => ({ restore: mayRestore }),
  }),
  ownerOperation({
    method: 'post',
    path: '/v1/sessions/{id}/restore',
    summary: "Write a session's missing files back in place. It changes no file that is there",
    description: "Without a token, a request through a proxy or under another name than loopback's is refused.",
    body: options({}),
    result: z.object({
      restored: z.array(text),
      conflicts: z.array(text),
      warnings: z.array(z.object({ kind: text, path: text, message: text })),
    }),
    async handle({ journal, id, isProxied, stopping }) {
      if (isProxied) throw forbidden('Without a token, only a user of this machine may restore. Give the server one.')
      // A restore would also take the start of an id.
      if (!(await journal.session(id).info())) throw sessionNotFound(id)
      const { restored, conflicts, warnings } = await journal.putBack(id, stopping)
      return { restored, conflicts, warnings }
    },
  }),
]
