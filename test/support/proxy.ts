import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { onTestFinished } from 'vitest'

/** Stands between a journal and its server, and can cut the next commit that inserts an event. */
export async function proxyTo(url) {
  const { port } = new URL(url)
  const sockets = new Set()
  const proxy = { url: '', cuts: 0, next: undefined, beforeCut: undefined }
  const server = createServer((client) => {
    const upstream = connect(Number(port), '127.0.0.1')
    let cutting = false
    const cut = async () => {
      proxy.cuts++
      await proxy.beforeCut?.()
      client.destroy()
    }
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay())
      socket.on('error', () => {}).on('close', () => other.destroy())
    }
    client.on('data', (bytes) => {
      const when = bytes.includes('messages.appended') ? proxy.next : undefined
      if (when) proxy.next = undefined
      cutting ||= when === 'after'
      if (when === 'before') cut()
      else upstream.write(bytes)
    })
    upstream.on('data', (bytes) => (cutting ? cut() : client.write(bytes)))
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  proxy.url = url.replace(port, server.address().port)
  return proxy
}
