import { once } from 'node:events';
import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import { PerdureError } from '../../kernel/errors.js';
import type { Entrance } from '../../server/serve.js';
import { type AgentFile, loadAgentFile } from '../agent-file.js';
import { versionOf } from './changes.js';
import type { FromChild, ToChild } from './protocol.js';
import { reportReads } from './reads.js';

/** This process, as one version of the code under a supervisor. */
export class Watched implements Entrance {
  /** Resolves when newer code has taken over. */
  readonly retired: Promise<'reload'>;
  /** If the supervisor is killed, only the closed channel says so. That may have happened while this process started. */
  readonly #orphaned: Promise<unknown> = process.connected ? once(process, 'disconnect') : Promise.resolve();
  readonly #sockets = new Set<Socket>();
  #isRetired = false;

  constructor(graceSeconds: number) {
    this.retired = received('retire').then(() => {
      this.#isRetired = true;
      return 'reload';
    });
    void Promise.race([received('stop'), this.#orphaned]).then(() => {
      if (this.#isRetired) setTimeout(() => process.exit(), graceSeconds * 1000);
      else if (!process.emit('SIGTERM', 'SIGTERM')) process.exit();
    });
  }

  async load(file: string): Promise<AgentFile> {
    let sent: Promise<unknown> = Promise.resolve();
    const report = (path: string): void => {
      sent = send({ type: 'read', path, version: versionOf(path) });
    };
    // A failure ends the process, and the supervisor must first know which files could mend it.
    const loaded = await reportReads(file, report, () => loadAgentFile(file)).finally(() => sent);
    await send({ type: 'loaded' });
    return loaded;
  }

  async open(server: Server, port: number, host: string): Promise<number> {
    process.on('message', ({ type }: ToChild, handle) => {
      if (type !== 'connection' || !handle) return;
      const socket = handle as Socket;
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
      server.emit('connection', Object.assign(socket, { allowHalfOpen: true }));
    });
    // A connection that is kept alive would bring its next request to the old code.
    void this.retired.then(() => server.closeIdleConnections());
    server.on('request', (_request, response) =>
      response.once('close', () => this.#isRetired && server.closeIdleConnections()),
    );
    // This has the server keep track of its connections.
    server.emit('listening');
    const listening = received('listening');
    await send({ type: 'listen', port, host });
    const answer = await Promise.race([listening, this.#orphaned.then(() => undefined)]);
    if (!answer) throw new PerdureError('closed', 'The process that watches the files has ended.');
    if (answer.problem) throw new PerdureError('invalid_config', answer.problem);
    return answer.port;
  }

  close(server: Server): Promise<unknown> {
    server.closeIdleConnections();
    return Promise.all([...this.#sockets].map((socket) => new Promise((resolve) => socket.once('close', resolve))));
  }
}

function send(message: FromChild): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, undefined, undefined, resolve));
}

function received<Type extends ToChild['type']>(type: Type): Promise<ToChild & { type: Type }> {
  return new Promise((resolve) => {
    process.on('message', (message: ToChild & { type: Type }) => message.type === type && resolve(message));
  });
}
