export { type AppOptions, createApp } from './create-app.js'
export { type ServeOptions, type Server, serve } from './serve.js'
