export { checkpointer } from './checkpointer.js'
