/** One thing that `restore({ repaired: true })` did to a file. */
export interface Change {
  path: string
  /** In the original. */
  line?: number
  kind:
    | 'torn_line'
    | 'oversized_line'
    | 'byte_order_mark'
    | 'lone_surrogate'
    | 'empty_text'
    | 'unanswered_tool_call'
    | 'orphan_tool_result'
    | 'missing_parent'
  message: string
}

export type Note = (kind: Change['kind'], message: string) => void
