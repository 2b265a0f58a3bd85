import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { freePort, launch, serverHome } from './postgres-server.js';

const atPort = (url: string, port: number) => Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href;

/** A real PgBouncer in transaction mode in front of a database, with so few connections that clients must share them. */
export async function throughPgBouncer(program: string, db: string) {
  const { hostname, port, username, password } = new URL(db);
  const { dir, write, runAs } = serverHome();
  const listenPort = await freePort();
  const users = write('users', `"${decodeURIComponent(username)}" "${decodeURIComponent(password)}"\n`);
  const settings = `[databases]
* = host=${hostname} port=${port || 5432}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${listenPort}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${users}
pool_mode = transaction
default_pool_size = 2
`;
  const url = atPort(db, listenPort);
  const end = await launch(program, [write('pgbouncer.ini', settings)], runAs, url);
  onTestFinished(async () => {
    await end('SIGKILL');
    rmSync(dir, { recursive: true, force: true });
  });
  return url;
}

/** A relay in front of a database, whose open connections can be cut or made to swallow everything. */
export async function throughRelay(db: string) {
  const { hostname, port } = new URL(db);
  const sockets = new Set<Socket>();
  const server = createServer((client) => {
    const upstream = connect(Number(port || 5432), hostname);
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
    client.pipe(upstream).pipe(client);
  });
  const listenPort = await freePort();
  await once(server.listen(listenPort, '127.0.0.1'), 'listening');
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    cut();
  });
  const silence = () => {
    for (const socket of sockets) socket.unpipe();
  };
  return { url: atPort(db, listenPort), cut, silence };
}
