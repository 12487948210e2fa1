import { basename, join } from 'node:path'
import { asObject, asText } from '../../model/json.js'
import { namesIn } from '../../sources/paths.js'
import { realPathOf } from '../../sources/scan/walk.js'
import type { FilesHook, HookMoment } from '../agent.js'
import { clineHome, sessionsFolder } from './folders.js'

const EVENTS = ['TaskStart', 'TaskResume', 'TaskComplete', 'TaskCancel', 'TaskError', 'SessionShutdown']

/** By the name that an event has in the input. */
const MOMENTS = new Map<unknown, HookMoment>([
  ['agent_start', 'in turn'],
  ['agent_resume', 'in turn'],
  ['agent_end', 'after turn'],
  ['agent_abort', 'after turn'],
  ['agent_error', 'after turn'],
  ['session_shutdown', 'after turn'],
])

const script = (command: string): string => `#!/bin/sh\n${command}\n`

/** Cline runs each script that is named after an event, with any of several endings. */
export const clineHook: FilesHook = {
  home: clineHome,
  files: Object.fromEntries(EVENTS.map((event) => [`hooks/${event}.sh`, script])),

  readInput: ({ sessionContext, taskId, hookName, parent_agent_id }) => ({
    sessionId: asText(asObject(sessionContext).rootSessionId) ?? asText(taskId),
    // A subagent starts and ends within its parent's turn.
    moment: parent_agent_id ? undefined : MOMENTS.get(hookName),
  }),

  filesOf({ sessionId }) {
    const root = realPathOf(sessionsFolder())
    if (!root || !sessionId || basename(sessionId) !== sessionId || sessionId.startsWith('.')) return []
    return [{ root, paths: namesIn(join(root, sessionId)).map((name) => join(root, sessionId, name)) }]
  },
}
