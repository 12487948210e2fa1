export { sessionStore } from './session-store.js'
