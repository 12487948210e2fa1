export { type AgentSession, agentSession } from './agent-session.js'
export { recordTools } from './record-tools.js'
