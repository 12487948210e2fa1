import type { SessionHistoryRewriteArgs, SessionHistoryTransactionArgs } from '@openai/agents'
import { invalidInput } from '../invalid-input.js'
import type { Edit } from './history.js'
import { fingerprint, type ItemRecord, toRecord, toRecords } from './item-record.js'
import type { Operation } from './operations.js'

export interface Transaction {
  operation: Operation
  /** Only a transaction that replaces items has it. */
  expected?: ItemRecord[]
  added: ItemRecord[]
}

export function readTransaction(args: SessionHistoryTransactionArgs): Transaction {
  const { operationId: id, transaction } = args ?? {}
  if (typeof id !== 'string' || !id.trim())
    throw invalidInput('operationId must be text that is not empty. Pass one that stays the same on a retry.')
  const named = (change: Omit<Transaction, 'operation'>): Transaction => ({
    ...change,
    operation: { id, fingerprint: fingerprint(change) },
  })
  switch (transaction?.type) {
    case 'append_items':
      return named({ added: toRecords(transaction.items, 'items') })
    case 'replace_suffix':
      return named({
        expected: toRecords(transaction.expectedSuffix, 'expectedSuffix'),
        added: toRecords(transaction.replacement, 'replacement'),
      })
    default:
      throw invalidInput("The transaction's type is unknown. Use 'append_items' or 'replace_suffix'.")
  }
}

export function replacingSuffix(expected: ItemRecord[], added: ItemRecord[]): Edit {
  return (records) => {
    const start = Math.max(records.length - expected.length, 0)
    if (fingerprint(records.slice(start)) !== fingerprint(expected))
      throw invalidInput('The history no longer matches expectedSuffix. Read it again, then retry.')
    return [...records.slice(0, start), ...added]
  }
}

export function mutating(args: SessionHistoryRewriteArgs): Edit {
  if (!Array.isArray(args?.mutations)) throw invalidInput('mutations must be an array. Pass { mutations: [...] }.')
  const edits = Array.from(args.mutations, (mutation, index) => {
    if (mutation?.type !== 'replace_function_call' || typeof mutation.callId !== 'string')
      throw invalidInput(`mutations.${index} is unknown. Pass { type: 'replace_function_call', callId, replacement }.`)
    return replacingCall(mutation.callId, toRecord(mutation.replacement, `mutations.${index}.replacement`))
  })
  return (records) => edits.reduce((edited, edit) => edit(edited), records)
}

/** As in the SDK, the first call with this id is replaced and any others are removed. */
function replacingCall(callId: string, replacement: ItemRecord): Edit {
  const isTheCall = (record: ItemRecord): boolean => record.type === 'function_call' && record.callId === callId
  return (records) => {
    const first = records.findIndex(isTheCall)
    return records.flatMap((record, index) => (index === first ? [replacement] : isTheCall(record) ? [] : [record]))
  }
}
