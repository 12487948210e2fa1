import { Option } from 'commander'
import type { ServeOptions } from '../../server/index.js'
import type { Command } from '../command.js'
import { parseEach, parseInteger, parseName } from '../flags.js'
import { reportWarnings } from '../output/describe-sync.js'

export const serve: Command<
  Pick<ServeOptions, 'host' | 'port'> & { allowHost?: string[]; postponeVacuum?: boolean },
  { url: string }
> = {
  name: 'serve',
  summary: 'serve the HTTP API and the viewer, and deliver to the sinks, until Ctrl-C',
  details: [
    'It prints its URL. [The routes](http.md) have a page of their own.',
    "In the viewer, a link to a message reads the transcript back from its end, and what was read stays in memory until you jump to an end or leave the session. A subagent is matched to its call by its id, its prompt or its time; one that matches none is linked only in the header. A session whose id is `.` or `..` cannot be opened, since a URL's path cannot hold that id.",
    'A code block is coloured if it names one of fifteen common languages, and has at most 4,000 characters and no line of 200. Images are shown as PNG, JPEG, GIF or WebP. Usage over 120 days is charted by month.',
    "If the server stops, or is silent for four seconds, the page says so, and goes on by itself when it is back. It asks for the server's token, and keeps that until the tab is closed.",
  ],
  options: [
    new Option('--host <address>', 'any but loopback needs $SESSION_JOURNAL_TOKEN (default: 127.0.0.1)').argParser(
      parseName,
    ),
    new Option('--port <number>', '0 takes a free one (default: 4747)').argParser(parseInteger(0)),
    new Option('--allow-host <name>', 'a host name to answer under; may be repeated').argParser(parseEach),
    new Option('--postpone-vacuum', 'leave purged and erased bytes on disk until `vacuum`, so that no writer waits'),
  ],
  examples: [
    ['serve', 'look at your sessions in a browser'],
    ['serve --host 0.0.0.0 --allow-host journal.internal', 'serve other machines, with a token set'],
  ],

  async run(invocation, _, { host, port, allowHost, postponeVacuum }) {
    const { output } = invocation
    const options = { host, port, allowedHosts: allowHost }
    const { checkServeOptions, serve } = await import('../../server/serve.js')
    checkServeOptions(options)
    const journal = await invocation.open({ postponeVacuum })
    reportWarnings(output, journal.boot.warnings)

    await invocation.untilStopped(async (signal) => {
      const { url, close } = await serve(journal, options)
      try {
        await output.report({ url }, () => [url])
        await output.note('Serving. Ctrl-C stops.')
        await journal.outbox.follow({ signal })
      } finally {
        await close()
      }
    })
  },
}
