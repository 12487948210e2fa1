import type { TableName } from '../../../sources/documents/hermes-rows.js'

/** A table's columns as each version of Hermes declared them, oldest first. */
export type History = readonly [string[], ...string[][]]

/** `a > b c` declares b and c after a, `b` declares it at the end, and `-b` stops declaring it. `;` joins changes. */
function historyOf(first: string, ...versions: string[]): History {
  const history: [string[], ...string[][]] = [first.split(' ')]
  for (const version of versions) history.push(version.split('; ').reduce(apply, history.at(-1) as string[]))
  return history
}

function apply(declared: string[], change: string): string[] {
  if (change.startsWith('-')) return declared.filter((name) => !change.slice(1).split(' ').includes(name))
  const [names = '', anchor] = change.split(' > ').reverse()
  return declared.toSpliced(anchor ? declared.indexOf(anchor) + 1 : declared.length, 0, ...names.split(' '))
}

const ACTIVITY = 'last_activity_at last_activity_description last_activity_provenance'

export const HISTORIES: Record<TableName, History> = {
  sessions: historyOf(
    'id source user_id model model_config system_prompt parent_session_id started_at ended_at end_reason message_count tool_call_count input_tokens output_tokens',
    'output_tokens > title',
    'output_tokens > cache_read_tokens cache_write_tokens reasoning_tokens billing_provider billing_base_url billing_mode estimated_cost_usd actual_cost_usd cost_status cost_source pricing_version',
    'title > api_call_count',
    'api_call_count > handoff_pending handoff_platform',
    '-handoff_pending; api_call_count > handoff_state; handoff_platform > handoff_error',
    'reasoning_tokens > cwd',
    'handoff_error > rewind_count',
    'rewind_count > archived',
    'cwd > git_branch git_repo_root',
    'user_id > session_key chat_id chat_type thread_id',
    'handoff_error > compression_failure_cooldown_until compression_failure_error',
    'thread_id > display_name origin_json expiry_finalized',
    'compression_failure_error > compression_fallback_streak',
    'compression_fallback_streak > profile_name',
    'compression_fallback_streak > compression_ineffective_count',
    'archived > pinned',
    `title > ${ACTIVITY}`,
    `-${ACTIVITY}`,
    `title > ${ACTIVITY}`,
    'system_prompt > system_prompt_hash',
    'pinned > last_read_at',
    'title > title_source',
    'pinned > hidden',
    'git_repo_root > git_metadata_generation',
    'compression_ineffective_count > compression_recovery_deadline',
    'last_read_at > tool_names',
    'profile_name > transport_profile',
    'compression_recovery_deadline > compression_overload_streak',
    'source > created_source',
  ),
  messages: historyOf(
    'id session_id role content tool_call_id tool_calls tool_name timestamp token_count',
    'finish_reason',
    'reasoning reasoning_details codex_reasoning_items',
    'reasoning > reasoning_content',
    'codex_message_items',
    'platform_message_id',
    'observed',
    'active',
    'compacted',
    'tool_name > effect_disposition',
    'api_content',
    'display_kind display_metadata',
    'observed > _compressed_summary',
    'display_identity display_order',
    'message_uid absorbed_message_uids tool_call_uids tool_call_uid',
  ),
  session_model_usage: historyOf(
    'session_id model billing_provider billing_base_url api_call_count input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens estimated_cost_usd first_seen last_seen',
    'billing_base_url > billing_mode; estimated_cost_usd > actual_cost_usd cost_status cost_source',
    'billing_mode > task',
  ),
  system_prompts: historyOf('hash prompt'),
}
