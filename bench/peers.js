import { inScratch } from './scratch.js'

const FILES = {
  Emmett: 'emmett',
  Mastra: 'mastra',
  LangGraph: 'langgraph',
  'event-storage': 'event-storage',
}

/** The peers that run on this system, by name. */
export const peers = {}

for (const [name, file] of Object.entries(FILES)) {
  try {
    const { open } = await import(`./stores/peers/${file}.js`)
    await inScratch(async (folder) => (await open(folder)).close())
    peers[name] = open
  } catch (error) {
    console.error(`${name} does not run, so it is left out: ${error.message.split('\n')[0]}`)
  }
}

const { 'event-storage': _flatFiles, ...onSqlite } = peers
export const sqlitePeers = onSqlite

/** The name of the quickest of `stores`, by the results of `interleave`. */
export const quickest = (stores, { ms }) => Object.keys(stores).toSorted((a, b) => ms(a) - ms(b))[0]

/** Every peer's figure, so that it is plain where one wins. */
export const eachPeer = (stores, show) =>
  Object.keys(FILES)
    .filter((name) => name in stores || !(name in peers))
    .map((name) => `${name} ${name in stores ? show(name) : 'did not run'}`)
    .join(', ')
