import { type ChildProcess, fork } from 'node:child_process';
import { createServer, type Socket } from 'node:net';
import { relative } from 'node:path';
import { readBytes } from '../../agent-files/text-file.js';
import { messageOf } from '../../kernel/errors.js';
import { bind } from '../../server/bind.js';
import { EXIT } from '../exit.js';
import { note, warn } from '../output.js';
import { printable } from '../text.js';
import { watchFiles } from './changes.js';
import { type FromChild, type ToChild, WATCHED } from './protocol.js';

interface Child {
  process: ChildProcess;
  files: Set<string>;
  loaded: boolean;
  ended: Promise<void>;
}

/** Runs this same command in a child, and in another at each change. The old child serves until the new one is ready. */
export class Supervisor {
  readonly #env: NodeJS.ProcessEnv;
  readonly #children = new Set<Child>();
  /** The version of each file that the serving code or a later attempt has read. */
  readonly #files = new Map<string, string>();
  readonly #server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => this.#pass(socket));
  #port: Promise<number> | undefined;
  #serving: Child | undefined;
  #starting: Child | undefined;
  #stopping = false;
  #quit: () => void = () => {};

  /** `env` must lack what .env set, so that each child reads that file afresh. */
  constructor(env: NodeJS.ProcessEnv) {
    this.#env = { ...env, [WATCHED]: '1' };
  }

  async run(file: string, stopped: Promise<unknown>): Promise<void> {
    // A mistyped name is not worth waiting for.
    readBytes(file);
    // Any are left only after a second Ctrl-C, or a fault in this process.
    process.on('exit', () => {
      for (const child of this.#children) child.process.kill('SIGKILL');
    });
    const stopWatching = watchFiles(this.#files, (path) => {
      note(`${printable(relative('.', path))} changed. Reloading.`);
      this.#start();
    });
    this.#start();
    await new Promise<void>((resolve) => {
      this.#quit = resolve;
      stopped.then(() => resolve());
    });
    this.#stopping = true;
    this.#starting = undefined;
    stopWatching();
    for (const child of this.#children) end(child, 'stop');
    await Promise.all([...this.#children].map(({ ended }) => ended));
  }

  #start(): void {
    if (this.#starting) end(this.#starting, 'retire');
    const [program = '', ...args] = process.argv.slice(1);
    const started = fork(program, args, { env: this.#env });
    const ended = new Promise<string>((resolve) => {
      started.once('close', (status, signal) => resolve(signal ?? `status ${status}`));
    }).then((how) => this.#ended(child, how));
    const child: Child = { process: started, files: new Set(), loaded: false, ended };
    started.on('error', (error) => warn(`The server's process failed: ${messageOf(error)}`));
    started.on('message', (message: FromChild) => this.#heard(child, message));
    this.#children.add(child);
    this.#starting = child;
  }

  #heard(child: Child, message: FromChild): void {
    if (message.type === 'loaded') child.loaded = true;
    else if (message.type === 'listen') void this.#promote(child, message);
    else if (message.type === 'read' && (child === this.#starting || child === this.#serving)) {
      child.files.add(message.path);
      this.#files.set(message.path, message.version);
    }
  }

  async #promote(child: Child, { port, host }: { port: number; host: string }): Promise<void> {
    this.#port ??= bind(this.#server, port, host);
    try {
      send(child, { type: 'listening', port: await this.#port });
    } catch (error) {
      // The child reports it. No change to a file would free the port.
      send(child, { type: 'listening', port, problem: messageOf(error) });
      process.exitCode = EXIT.usage;
      return this.#quit();
    }
    if (child !== this.#starting) return;
    if (this.#serving) end(this.#serving, 'retire');
    this.#serving = child;
    this.#starting = undefined;
    for (const path of this.#files.keys()) if (!child.files.has(path)) this.#files.delete(path);
  }

  #ended(child: Child, how: string): void {
    this.#children.delete(child);
    if (child === this.#starting) {
      this.#starting = undefined;
      note(this.#serving ? 'Still serving the earlier code. Waiting for a change.' : 'Waiting for a change.');
    } else if (child === this.#serving) {
      this.#serving = undefined;
      if (!this.#stopping) note(`The server ended (${how}). Waiting for a change.`);
    }
  }

  /** The socket itself goes to the child, which so sees the caller's own address. */
  #pass(socket: Socket): void {
    socket.on('error', () => {});
    if (this.#serving) this.#serving.process.send({ type: 'connection' }, socket, (error) => error && socket.destroy());
    else socket.destroy();
  }
}

function end(child: Child, type: 'retire' | 'stop'): void {
  send(child, { type });
  // Code that is stuck in a loop while it loads reads no message.
  if (!child.loaded) child.process.kill('SIGTERM');
}

function send(child: Child, message: ToChild): void {
  // A child that has gone is dealt with when it closes.
  child.process.send(message, () => {});
}
