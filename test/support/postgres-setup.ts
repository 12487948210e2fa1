import { Cluster, findProgram } from '../../scripts/postgres-cluster.js'

/** Starts the one server that the behavioural suite shares. Tests that kill a server start their own. */
export default async function setup(project) {
  const missing = ['initdb', 'pgbouncer'].filter((name) => !findProgram(name))
  if (missing.length > 0) {
    const what = missing.includes('initdb') ? 'PostgreSQL' : 'PgBouncer'
    const message = `${what} is not installed, so its tests are skipped. To run them: apt-get install postgresql pgbouncer`
    if (process.env.REQUIRE_SERVERS) throw new Error(message)
    console.warn(message)
  }
  if (missing.includes('initdb')) return undefined
  // No test of this server cuts its power.
  const cluster = await Cluster.start({
    settings: { fsync: 'off', full_page_writes: 'off', max_wal_size: '4GB', max_connections: 300, autovacuum: 'off' },
  })
  project.provide('postgresUrl', cluster.url)
  return () => cluster.remove()
}
