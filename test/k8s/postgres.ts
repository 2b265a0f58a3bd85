// This machine's PostgreSQL, as a Pod behind a Service.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import type { Cluster } from './cluster.js';
import { loadImage } from './cluster-images.js';

const IMAGE = 'localhost/postgres:test';

/** Resolves to the database's URL, as Pods use it, once it accepts connections. */
export async function startPostgres(cluster: Cluster, namespace: string) {
  const version = existsSync('/usr/lib/postgresql') && readdirSync('/usr/lib/postgresql').sort().at(-1);
  if (!version) throw new Error('PostgreSQL is missing: apt-get install postgresql');
  const home = `/usr/lib/postgresql/${version}`;
  await loadImage(cluster, IMAGE, {
    programs: ['postgres', 'initdb', 'pg_isready'].map((name) => `${home}/bin/${name}`),
    paths: [`${home}/lib/plpgsql.so`, `${home}/lib/dict_snowball.so`, `/usr/share/postgresql/${version}`],
    script: 'mkdir -p usr/share/zoneinfo && echo postgres:x:999:999::/tmp:/bin/sh >> etc/passwd',
    config: { User: '999', Env: [`PATH=${home}/bin:/bin`, 'PGDATA=/tmp/data'] },
  });

  const password = randomUUID();
  const start = `
    echo ${password} > /tmp/password
    initdb --no-sync --encoding=UTF8 --auth=scram-sha-256 --pwfile=/tmp/password
    echo host all all all scram-sha-256 >> $PGDATA/pg_hba.conf
    exec postgres -c listen_addresses=0.0.0.0 -c unix_socket_directories=/tmp`;
  const container = {
    name: 'postgres',
    image: IMAGE,
    command: ['sh', '-ec', start],
    readinessProbe: { exec: { command: ['pg_isready', '--host=127.0.0.1'] }, periodSeconds: 2, timeoutSeconds: 10 },
  };
  const metadata = { name: 'postgres', namespace, labels: { app: 'postgres' } };
  await cluster.apply(
    { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: [container], terminationGracePeriodSeconds: 1 } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: metadata.labels, ports: [{ port: 5432 }] } },
  );
  await cluster.kubectl(['wait', `--namespace=${namespace}`, 'pod/postgres', '--for=condition=Ready', '--timeout=2m']);
  return `postgres://postgres:${password}@postgres.${namespace}.svc.cluster.local/postgres`;
}
