export { type Delivery, type Sink, SinkError } from './outbox/sink.js'
export { type HindsightOptions, hindsight } from './outbox/sinks/hindsight.js'
export { type WebhookOptions, webhook } from './outbox/sinks/webhook.js'
