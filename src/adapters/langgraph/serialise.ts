import type { SerializerProtocol } from '@langchain/langgraph-checkpoint'
import { JournalError } from '../../index.js'
import type { Serialised } from './records.js'

/** `name` is for the error message. */
export async function serialise(serde: SerializerProtocol, name: string, value: unknown): Promise<Serialised> {
  try {
    const [type, data] = await serde.dumpsTyped(value)
    const bytes = Buffer.from(data)
    return [type, type === 'json' ? JSON.parse(bytes.toString()) : bytes.toString('base64')]
  } catch (cause) {
    throw new JournalError('invalid_input', `LangGraph cannot serialise ${name}. Keep plain data in the state.`, cause)
  }
}

export function serialiseChannels(
  serde: SerializerProtocol,
  values: [channel: string, value: unknown][],
): Promise<[channel: string, value: Serialised][]> {
  return Promise.all(
    values.map(async ([channel, value]) => [channel, await serialise(serde, `the value of "${channel}"`, value)]),
  )
}

export function deserialise<Value>(serde: SerializerProtocol, [type, data]: Serialised): Promise<Value> {
  const bytes = type === 'json' ? Buffer.from(JSON.stringify(data)) : Buffer.from(data as string, 'base64')
  return serde.loadsTyped(type, new Uint8Array(bytes))
}
