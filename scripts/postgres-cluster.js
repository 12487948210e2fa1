import { execFile, execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'

const DEBIAN = '/usr/lib/postgresql'

/** On the PATH, or where Debian puts it. */
export function findProgram(name) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : []
  const folders = [
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    ...process.env.PATH.split(delimiter),
    '/usr/sbin',
  ]
  return folders.map((folder) => join(folder, name)).find(existsSync)
}

/** The servers refuse to run as root. */
export function commandLine(name, args) {
  const asPostgres =
    process.getuid?.() === 0 ? ['setpriv', '--reuid', 'postgres', '--regid', 'postgres', '--clear-groups'] : []
  const [program, ...rest] = [...asPostgres, findProgram(name), ...args]
  return [program, rest]
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await promisify(server.close).call(server)
  return port
}

/** A throwaway PostgreSQL on a free loopback port, for tests and benchmarks. */
export class Cluster {
  folder = mkdtempSync(join(tmpdir(), 'session-journal-pg-'))
  data = join(this.folder, 'data')

  /** With `primary`, a standby of that cluster. `settings` are the server's. */
  static async start({ primary, settings = {} } = {}) {
    const cluster = new Cluster()
    chmodSync(cluster.folder, 0o777)
    cluster.port = await freePort()
    cluster.settings = { port: cluster.port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings }
    const login = ['-D', cluster.data, '-U', 'postgres', '--no-sync']
    if (primary)
      await cluster.#run('pg_basebackup', [...login, '-h', '127.0.0.1', '-p', primary.port, '-R', '-c', 'fast'])
    else await cluster.#run('initdb', [...login, '-A', 'trust', '-E', 'UTF8', '--locale', 'C'])
    await cluster.resume()
    return cluster
  }

  get url() {
    return `postgres://postgres@127.0.0.1:${this.port}/postgres`
  }

  resume() {
    const options = Object.entries(this.settings).map(([name, value]) => `-c ${name}='${value}'`)
    return this.control('start', '-l', join(this.folder, 'log'), '-o', options.join(' '))
  }

  control(...args) {
    return this.#run('pg_ctl', ['-w', '-D', this.data, ...args])
  }

  /** SIGKILL for the server and each of its processes, as when its machine dies. */
  kill() {
    const server = readFileSync(join(this.data, 'postmaster.pid'), 'utf8').split('\n')[0]
    process.kill(Number(server), 'SIGSTOP')
    const table = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' }).trim().split('\n')
    const children = table.map((row) => row.trim().split(/\s+/)).filter(([, parent]) => parent === server)
    for (const pid of [...children.map(([child]) => child), server]) process.kill(Number(pid), 'SIGKILL')
    rmSync(join(this.data, 'postmaster.pid'))
  }

  async remove() {
    if (existsSync(join(this.data, 'postmaster.pid'))) await this.control('stop', '-m', 'immediate')
    rmSync(this.folder, { recursive: true, force: true })
  }

  #run(name, args) {
    return promisify(execFile)(...commandLine(name, args.map(String)), { cwd: this.folder })
  }
}
