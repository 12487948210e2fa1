export interface OpenAiText {
  type: 'text'
  text: string
}

export type OpenAiContent =
  | OpenAiText
  | { type: 'image_url'; image_url: { url: string; detail?: 'auto' | 'low' | 'high' } }
  | { type: 'input_audio'; input_audio: { data: string; format: 'wav' | 'mp3' } }
  | { type: 'file'; file: { file_data?: string; file_id?: string; filename?: string } }

export type OpenAiToolCall =
  | { id: string; type: 'function'; function: { name: string; arguments: string } }
  | { id: string; type: 'custom'; custom: { name: string; input: string } }

/** An item of `messages` in OpenAI's Chat Completions API. */
export type OpenAiMessage =
  | { role: 'system'; content: string | OpenAiText[]; name?: string }
  | { role: 'developer'; content: string | OpenAiText[]; name?: string }
  | { role: 'user'; content: string | OpenAiContent[]; name?: string }
  | { role: 'assistant'; content: string | OpenAiText[] | null; tool_calls?: OpenAiToolCall[]; name?: string }
  | { role: 'tool'; tool_call_id: string; content: string | OpenAiText[] }
