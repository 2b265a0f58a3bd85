import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { inPackage, type Json, PerdureError } from '../adapter.js';
import {
  errorOf,
  type FromChild,
  fromChild,
  type Orders,
  PROTOCOL,
  type RunMessage,
  type ToChild,
  type TurnStart,
} from './protocol.js';

const START = `import sys
if sys.version_info < (3, 11): sys.exit("Perdure needs Python 3.11 or later, and this is " + sys.version.split()[0])
sys.path.insert(0, sys.argv.pop(1))
from perdure._serve import main
sys.path.pop(0)
main()`;
const STDERR_TAIL_LENGTH = 2000;
// A process that Python has forked may hold the pipes open for ever.
const LAST_WORDS_MS = 250;

export interface Launch {
  python: string;
  target: string;
  cwd: string;
  env: Readonly<Record<string, string>>;
  /** The options that are for the framework. */
  settings: Json;
  /** The tools that have rules, and whether each is a sub-agent. */
  rules: Record<string, boolean | null>;
}

export interface RunListener {
  onMessage(message: RunMessage): void;
  onDeath(how: string): void;
}

interface PendingAct {
  resolve(result: Json): void;
  reject(error: Error): void;
  onText?(text: string): void;
}

/** One Python process, which runs any number of turns at once. It exits when its standard input closes. */
export class PythonProcess {
  /** Resolves once the agent has been imported. */
  readonly ready: Promise<void>;
  /** How it ended, once it has. */
  ended: string | undefined;
  /** The agent is a function of the turn, and no framework's. Known once it is ready. */
  plain = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #runs = new Map<number, RunListener>();
  readonly #attempts = new Map<number, PendingAct>();
  #serial = 0;

  constructor({ python, target, cwd, env, settings, rules }: Launch) {
    const library = fileURLToPath(inPackage('python', 'A Python agent'));
    const child = spawn(python, ['-u', '-c', START, library, target, JSON.stringify(rules)], {
      cwd,
      env: { ...process.env, ...env },
    });
    this.#child = child;
    child.stdin.on('error', () => {});
    // Not among the arguments, which any user of the machine can read.
    this.send({ type: 'load', settings });
    let stderr = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-STDERR_TAIL_LENGTH);
      process.stderr.write(text);
    });
    this.ready = new Promise((resolve, reject) => {
      const refuse = (why: string, code: 'invalid_config' | 'missing_package' = 'invalid_config'): void => {
        reject(new PerdureError(code, `Cannot load ${target}. ${why}`));
        this.#end('could not start');
      };
      const exited = (): void => {
        const how = child.signalCode ? `was killed by ${child.signalCode}` : `exited with status ${child.exitCode}`;
        this.#end(how);
        refuse(`${python} ${how}. ${stderr}`.trim());
      };
      child.on('error', ({ message }) =>
        refuse(`Python could not be started (${message}). Install it, or set PERDURE_PYTHON or the "python" option.`),
      );
      child.on('close', exited).on('exit', () => setTimeout(exited, LAST_WORDS_MS).unref());
      createInterface({ input: child.stdout }).on('line', (line) => {
        const message = parse(line);
        if (message?.type === 'failed')
          refuse(message.error.message, message.error.code === 'missing_package' ? 'missing_package' : undefined);
        else if (message?.type !== 'ready') this.#route(message);
        else if (message.protocol === PROTOCOL) {
          this.plain = message.plain;
          resolve();
        } else
          refuse(`Its "perdure" package speaks protocol ${message.protocol}, not ${PROTOCOL}. Uninstall that copy.`);
      });
    });
  }

  /** Starts a turn from its top, and returns the way to stop it. */
  run(turn: TurnStart, listener: RunListener): () => void {
    const run = ++this.#serial;
    if (this.ended) queueMicrotask(() => listener.onDeath(String(this.ended)));
    else this.#runs.set(run, listener);
    this.send({ type: 'run', run, ...turn });
    return () => {
      if (this.#runs.delete(run)) this.send({ type: 'stop', run });
    };
  }

  /** Has the function of call `id` run. It may outlive its run, since a late outcome settles a doubt. */
  perform(id: number, orders: Orders, signal: AbortSignal, onText?: (text: string) => void): Promise<Json> {
    const attempt = ++this.#serial;
    const abort = (): void => this.send({ type: 'abort', attempt });
    signal.addEventListener('abort', abort);
    return new Promise<Json>((resolve, reject) => {
      this.#attempts.set(attempt, { resolve, reject, onText });
      this.send({ type: 'perform', id, attempt, ...orders });
    }).finally(() => {
      this.#attempts.delete(attempt);
      signal.removeEventListener('abort', abort);
    });
  }

  send(message: ToChild): void {
    if (!this.ended) this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  close(): void {
    this.#end('was closed');
  }

  #route(message: FromChild | undefined): void {
    if (message && 'run' in message) this.#runs.get(message.run)?.onMessage(message);
    if (!message || !('attempt' in message)) return;
    const attempt = this.#attempts.get(message.attempt);
    if (message.type === 'text') attempt?.onText?.(message.text);
    else if (!message.error) attempt?.resolve(message.result);
    else if (message.error.code === 'outcome_unknown') attempt?.reject(unknown(message.error.message));
    else attempt?.reject(errorOf(message.error));
  }

  #end(how: string): void {
    if (this.ended) return;
    this.ended = how;
    this.#child.kill('SIGKILL');
    this.#child.stdin.destroy();
    for (const listener of this.#runs.values()) listener.onDeath(how);
    this.#runs.clear();
    for (const attempt of this.#attempts.values()) attempt.reject(unknown(`Python ${how} in the middle of this call.`));
  }
}

function unknown(message: string): PerdureError {
  return new PerdureError('outcome_unknown', message);
}

/** The interpreter's own start-up may print before the package has claimed standard output. */
function parse(line: string): FromChild | undefined {
  try {
    return fromChild.parse(JSON.parse(line));
  } catch {
    if (line) process.stderr.write(`${line}\n`);
    return undefined;
  }
}
