/**
 * Each `kind` of an audit's findings, with the categories that it can have. Later releases may add kinds.
 *
 * Stop hermes-webui before a repair of its files, since its next save of a session replaces the file. No repaired file
 * was tried in hermes-webui itself.
 */
export interface AuditKinds {
  /**
   * A known or new file has what the journal lacks. A deep audit also finds a row of OpenCode's or OpenClaw's database
   * that another program has edited unnoticed.
   */
  source_behind: 'repairable'
  /**
   * A file is gone, and was neither offloaded nor its session deleted. It is a note after Claude Code's clean-up
   * period, for a memory, task or other file of a side folder, and when Hermes pruned the session.
   */
  source_missing: 'unsafe_to_repair' | 'note'
  /**
   * An agent wrote on after an offload, so the file has only the later lines. `restore --repaired --force` joins the
   * parts.
   */
  source_split: 'unsafe_to_repair'
  /** A session went on differently on several machines. Each version is whole, and `restore --source` picks one. */
  source_diverged: 'note'
  /**
   * A file is shorter than the journal's copy. It is a note once it is synced, as for a document that has lost
   * messages.
   */
  source_shrunken: 'unsafe_to_repair' | 'note'
  /** A file's bytes changed, and its `stat` did not. Only a deep audit finds this. */
  source_differs: 'unsafe_to_repair'
  /** A file cannot be opened, or a document does not parse. For a damaged database, the finding names `salvage`. */
  unreadable_source: 'unsafe_to_repair'
  /** A Codex fork or revert begins in a rollout that is gone. It is a note if the journal never had that. */
  base_missing: 'unsafe_to_repair' | 'note'
  /** Synced lines of a file are cut, glued or not JSON. */
  damaged_line: 'unsafe_to_repair'
  /** The last line is unfinished. */
  torn_line: 'note'
  /** A record names a parent that its file lacks. */
  broken_parent_chain: 'note'
  /** A call has no result. */
  unanswered_tool_call: 'note'
  /** A result has no call. `restore --repaired` mends this and the next four. */
  orphan_tool_result: 'note'
  /** A text block is blank. */
  empty_text: 'note'
  /** A text has half of a UTF-16 pair. */
  lone_surrogate: 'note'
  /** A file starts with a byte order mark. */
  byte_order_mark: 'note'
  /** A line is over the record limit. */
  oversized_line: 'note'
  /** A Claude Code file has no message, but a last prompt, a generated title, or a name and a subagent. */
  lost_conversation: 'unsafe_to_repair'
  /** A line of a Codex rollout does not have the next ordinal, so Codex's own history may stop there. */
  broken_ordinals: 'unsafe_to_repair'
  /** A Qwen Code or Codex session is in both places. */
  active_and_archived: 'unsafe_to_repair'
  /** Two sessions' files would collide on a disk that ignores case. */
  ids_differ_by_case: 'note'
  /** Hermes' `sessions.json` does not list a transcript. */
  unindexed_gateway_file: 'note'

  /**
   * hermes-webui's backup of a session has more messages, with no undo or clear since. A repair writes the backup's
   * messages, then those said since.
   */
  shrunken_live: 'repairable'
  /**
   * hermes-webui's file is cut off or is not JSON, and its backup is whole. A repair journals the torn bytes, and
   * writes the session as last synced, or the backup if that is later.
   */
  torn_live: 'repairable'
  /**
   * Only hermes-webui's backup is left, and `state.db` has the session or cannot be read. A repair writes the session
   * as for `torn_live`.
   */
  orphan_backup: 'repairable'
  /** Only hermes-webui's backup is left, and `state.db` lacks the session. */
  orphan_backup_without_state_row: 'unsafe_to_repair'
  /** Only hermes-webui's backup is left, and it does not parse. */
  malformed_orphan_backup: 'unsafe_to_repair'
  /** hermes-webui's `_index.json` lists a session that has no file. A repair takes it out. */
  index_missing_file: 'repairable'
  /** hermes-webui's `_index.json` leaves a session out. A repair adds its summary. */
  index_missing_entry: 'repairable'
  /**
   * The prompt of an open turn of hermes-webui is not in the session. A repair puts it in its place by time. It is a
   * note if the session was since cut or removed.
   */
  turn_journal_pending_turn: 'repairable' | 'note'

  /**
   * A hook that writes to this journal cannot run: its Node or command is gone, cannot load the database's driver or
   * is too old for the journal, or the agent's settings do not parse, turn hooks off or do not trust it.
   * `hook install` mends this and the next two.
   */
  hook_broken: 'unsafe_to_repair'
  /** A hook lacks an event. It is a note for one that version 0.1 installed. */
  hook_incomplete: 'unsafe_to_repair' | 'note'
  /** One agent has the hook, and another that is installed has none. */
  hook_missing: 'note'

  /**
   * An event is missing, or fails its hash or its chain. Only a deep audit checks them all, and it stops at 1,000
   * damaged ones.
   */
  damaged_event: 'unsafe_to_repair'
  /**
   * A replay or salvage found no copy of some events. A deep audit also names each event whose media went with them.
   */
  lost_events: 'unsafe_to_repair'
  /**
   * A projection other than search is behind, and does not move for a second. It is unsafe if it throws, and a note if
   * another program defines it or has a newer version.
   */
  stalled_projection: 'repairable' | 'unsafe_to_repair' | 'note'
  /**
   * A projection's rows differ from a replay. It takes a deep audit and a deep repair. Of the search index, only which
   * messages are indexed is compared.
   */
  projection_differs: 'repairable'
  /** Writes, a purge or a refold kept a deep audit from comparing some of a projection. */
  projection_unverified: 'note'
  /** A rebuild was begun and not ended. It is a note if a newer program began it. */
  unfinished_rebuild: 'repairable' | 'note'
  /** A purge was begun and not ended. */
  unfinished_purge: 'repairable'
  /** An erasure was begun and not ended. */
  unfinished_erasure: 'repairable'
  /** A vacuum was begun and not ended. */
  unfinished_vacuum: 'repairable'
  /** Purged or erased bytes wait for a vacuum. */
  postponed_vacuum: 'note'
  /** A run's owner is gone, and nothing has marked it yet. */
  interrupted_run: 'repairable'
  /** A session's last run was interrupted. */
  interrupted_answer: 'note'
  /** A sink will not take a slice. */
  slice_refused: 'unsafe_to_repair'
  /** A sink's last delivery failed. */
  sink_paused: 'note'

  /** The backup lacks events. */
  backup_damaged: 'unsafe_to_repair'
  /** The backup is not of this journal's past. */
  backup_foreign: 'unsafe_to_repair'
  /** The backup cannot be read, as when its key is wrong or its bucket is out of reach. */
  backup_unreadable: 'unsafe_to_repair'
  /** On a remote, a file of another machine has not arrived, or a machine's backup is gone. */
  backup_incomplete: 'unsafe_to_repair'
  /** The journal has later events than the backup. */
  backup_behind: 'note'
}
