import { openJournal, receiveJob } from './parent.js'

// It kills itself inside the nth transaction of an erasure, when all is written and nothing committed. With no
// text, the erasure is one that it pulls.
const { target, text, nth } = receiveJob()
const { Log } = await import(process.argv[2])

let engine
const { open } = Log
Log.open = (opened, options) => {
  engine = opened
  return open.call(Log, opened, options)
}
const journal = await openJournal(target, { reconcile: false })

let count = 0
const write = engine.write.bind(engine)
engine.write = (work, options) => {
  const fatally = (transaction) => work(transaction).then(() => process.kill(process.pid, 'SIGKILL'))
  return write(++count === nth ? fatally : work, options)
}
await (text === undefined ? journal.remote.sync() : journal.erase({ text, yes: true }))
await journal.close()
