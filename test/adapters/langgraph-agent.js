import { AIMessage } from '@langchain/core/messages'
import { tool } from '@langchain/core/tools'
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph'
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt'
import { z } from 'zod'

/** Looks up the weather in the city that the person names, and then answers. Each call costs 10 + 2 tokens. */
function scriptedModel(messages) {
  const last = messages.at(-1)
  const paid = {
    id: crypto.randomUUID(),
    response_metadata: { model_name: 'scripted' },
    usage_metadata: { input_tokens: 10, output_tokens: 2, total_tokens: 12 },
  }
  if (last.type === 'tool') return new AIMessage({ ...paid, content: `answer ${messages.length}` })
  const call = { id: `call-${messages.length}`, name: 'weather', args: { city: last.text.split(' ').at(-1) } }
  return new AIMessage({ ...paid, content: '', tool_calls: [call] })
}

export function agent(checkpointer, { onModel, onTool } = {}) {
  const lookUp = ({ city }) => {
    onTool?.(city)
    return `sunny in ${city}`
  }
  return new StateGraph(MessagesAnnotation)
    .addNode('model', async ({ messages }) => {
      await onModel?.(messages)
      return { messages: [scriptedModel(messages)] }
    })
    .addNode('tools', new ToolNode([tool(lookUp, { name: 'weather', schema: z.object({ city: z.string() }) })]))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition)
    .addEdge('tools', 'model')
    .compile({ checkpointer })
}
