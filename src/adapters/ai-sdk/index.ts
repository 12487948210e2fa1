export { type ChatStore, chatStore, type Generate } from './chat-store.js'
