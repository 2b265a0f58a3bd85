import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { Socket } from 'node:net';

/** A mark is followed by an exit code of this many digits. */
const CODE_DIGITS = 3;

/** One stream's bytes up to a mark. */
class Section {
  readonly chunks: Buffer[] = [];
  code: number | undefined;
  readonly #mark: Buffer;
  /** What may turn out to be the start of the mark. */
  #held: Buffer = Buffer.alloc(0);

  constructor(mark: string) {
    this.#mark = Buffer.from(mark);
  }

  /** Gives the bytes that are now known to be output. */
  add(chunk: Buffer): Buffer {
    const bytes = Buffer.concat([this.#held, chunk]);
    const at = bytes.indexOf(this.#mark);
    const end = at < 0 ? this.#partialMark(bytes) : at;
    this.#held = bytes.subarray(end);
    const digits = this.#held.subarray(this.#mark.length, this.#mark.length + CODE_DIGITS);
    if (digits.length === CODE_DIGITS) this.code = Number(digits.toString()) || 0;
    return bytes.subarray(0, end);
  }

  #partialMark(bytes: Buffer): number {
    let at = Math.max(0, bytes.length - this.#mark.length + 1);
    while (at < bytes.length && this.#mark.compare(bytes, at, bytes.length, 0, bytes.length - at) !== 0) at++;
    return at;
  }
}

/** What came in answer to one line. */
export class Answer {
  readonly mark = `@${randomUUID()}`;
  /** The exit code once both streams have ended, `full` if they passed their limit first, or `died`. */
  readonly ended: Promise<number | 'full' | 'died'>;
  readonly #sections = { stdout: new Section(this.mark), stderr: new Section(this.mark) };
  #roomBytes: number;
  end: (outcome: number | 'full' | 'died') => void = () => {};

  constructor(maxBytes: number) {
    this.#roomBytes = maxBytes;
    this.ended = new Promise((resolve) => {
      this.end = resolve;
    });
  }

  add(stream: 'stdout' | 'stderr', chunk: Buffer): void {
    const section = this.#sections[stream];
    if (section.code !== undefined || this.#roomBytes < 0) return;
    const output = section.add(chunk);
    if (this.#roomBytes < Infinity) section.chunks.push(output.subarray(0, this.#roomBytes));
    this.#roomBytes -= output.length;
    const { stdout, stderr } = this.#sections;
    if (this.#roomBytes < 0) this.end('full');
    else if (stdout.code !== undefined && stderr.code !== undefined) this.end(stdout.code);
  }

  text(stream: 'stdout' | 'stderr'): string {
    return Buffer.concat(this.#sections[stream].chunks).toString();
  }
}

/** The host's end of the talk with a sandbox's first process. Nothing that comes from there is trusted. */
export class Supervisor {
  readonly exited: Promise<void>;
  alive = true;
  readonly #child: ChildProcess;
  #answer: Answer | undefined;

  constructor(child: ChildProcess) {
    this.#child = child;
    for (const stream of child.stdio ?? []) stream?.on('error', () => {});
    child.stdout?.on('data', (chunk) => this.#answer?.add('stdout', chunk));
    child.stderr?.on('data', (chunk) => this.#answer?.add('stderr', chunk));
    this.exited = new Promise((resolve) => {
      const end = (): void => {
        this.alive = false;
        this.#answer?.end('died');
        resolve();
      };
      child.on('close', end).on('error', (error) => {
        this.#answer?.add('stderr', Buffer.from(error.message));
        end();
      });
    });
  }

  /** Without `maxBytes`, what is printed before the mark is dropped. */
  send(verb: 'ping' | 'run' | 'sweep', maxBytes = Infinity, words: readonly string[] = []): Answer {
    const answer = new Answer(maxBytes);
    this.#answer = answer;
    if (this.alive) this.#child.stdin?.write(`${[verb, answer.mark, ...words].join(' ')}\n`);
    else answer.end('died');
    return answer;
  }

  /** An idle sandbox must not keep a finished program from exiting. */
  holdProcessOpen(hold: boolean): void {
    const sockets = (this.#child.stdio ?? []).filter((stream) => stream instanceof Socket);
    for (const handle of [this.#child, ...sockets.filter(({ destroyed }) => !destroyed)])
      handle[hold ? 'ref' : 'unref']();
  }
}
