import { createInterface } from 'node:readline'

// A program written against version 0.1. It keeps its journal open, and answers each call with a line.
const [library, target] = process.argv.slice(2)
const { defineProjection, openJournal } = await import(library)

const counts = defineProjection({
  name: 'counts',
  version: 1,
  columns: { count: 'integer' },
  keys: () => ['events'],
  evolve: (rows) => rows.put('events', { count: (rows.get('events')?.count ?? 0) + 1 }),
})
const journal = await openJournal(target, { reconcile: false, projections: [counts] })
let run

const CALLS = {
  append: (id) => journal.session('old').append({ id, role: 'user', content: id }),
  repeat: () => journal.session('chat').append({ id: 'm1', role: 'user', content: 'Any pears?' }),
  start: async () => {
    run = await journal.session('running').startRun({ id: 'open', input: { role: 'user', content: 'Go' } })
  },
  write: (chunk) => run.write(chunk),
  finish: () => run.finish(),
  purge: () => journal.session('chat').purge(),
  rebuild: () => journal.rebuild(),
  search: () => journal.search('pears'),
  project: () => journal.read(counts).selectAll().execute(),
}

console.log('ready')
for await (const line of createInterface(process.stdin)) {
  const [name, argument] = line.split(' ')
  console.log(
    await CALLS[name](argument).then(
      () => 'done',
      (error) => error.code ?? error.message,
    ),
  )
}
