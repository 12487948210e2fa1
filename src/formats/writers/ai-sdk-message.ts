type Json = null | string | number | boolean | Json[] | { [key: string]: Json | undefined }

export interface AiSdkOptions {
  providerOptions?: Record<string, { [key: string]: Json | undefined }>
}

export type AiSdkText = AiSdkOptions & { type: 'text'; text: string }
export type AiSdkImage = AiSdkOptions & { type: 'image'; image: string; mediaType?: string }
export type AiSdkFile = AiSdkOptions & { type: 'file'; data: string; mediaType: string; filename?: string }

export type AiSdkOutputItem =
  | { type: 'text'; text: string }
  | { type: 'image-data'; data: string; mediaType: string }
  | { type: 'file-data'; data: string; mediaType: string }

export type AiSdkOutput =
  | { type: 'text'; value: string }
  | { type: 'error-text'; value: string }
  | { type: 'json'; value: Json }
  | { type: 'error-json'; value: Json }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: AiSdkOutputItem[] }

export type AiSdkResult = AiSdkOptions & {
  type: 'tool-result'
  toolCallId: string
  toolName: string
  output: AiSdkOutput
}

export type AiSdkApproval = { type: 'tool-approval-response'; approvalId: string; approved: boolean; reason?: string }

export type AiSdkAssistantPart =
  | AiSdkText
  | AiSdkFile
  | AiSdkResult
  | (AiSdkOptions & { type: 'reasoning'; text: string })
  | (AiSdkOptions & {
      type: 'tool-call'
      toolCallId: string
      toolName: string
      input: unknown
      providerExecuted?: boolean
    })
  | { type: 'tool-approval-request'; approvalId: string; toolCallId: string }

/**
 * A `ModelMessage` of Vercel's AI SDK.
 *
 * Approvals come out as `convertToModelMessages` gives them. The calls that the last message approves or denies stay
 * open, for the SDK to settle.
 *
 * Version 7's tagged file data, file references, and `custom` and `reasoning-file` parts go back too; version 6 does
 * not take them. A tagged link comes back as text, or from a tool as a `file-url` item, for which the SDK prints a
 * warning. Other forms leave `custom` and `reasoning-file` parts out, and give a line of text for a file reference.
 */
export type AiSdkMessage = AiSdkOptions &
  (
    | { role: 'system'; content: string }
    | { role: 'user'; content: string | (AiSdkText | AiSdkImage | AiSdkFile)[] }
    | { role: 'assistant'; content: string | AiSdkAssistantPart[] }
    | { role: 'tool'; content: (AiSdkResult | AiSdkApproval)[] }
  )
