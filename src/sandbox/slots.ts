import { PerdureError } from '../kernel/errors.js';
import type { Sandbox } from './backend.js';

/** More at once would only slow each other, and the worker. */
const MAX_STARTING = 4;

interface Waiter {
  resolve(sandbox: Sandbox): void;
  reject(error: unknown): void;
}

export interface SlotOptions {
  slots: number;
  warm: number;
  create(): Promise<Sandbox>;
  /** Asks for one slot back, through `free`. False if none can be had now. */
  reclaim(): boolean;
}

export const poolClosed = (): PerdureError => new PerdureError('closed', 'The sandbox pool is closed.');

/** Bounds how many sandboxes exist, and keeps some ready that nobody has used. Callers are served in order. */
export class Slots {
  readonly #options: SlotOptions;
  readonly #ready: Sandbox[] = [];
  readonly #waiters: Waiter[] = [];
  readonly #starting = new Set<Promise<void>>();
  /** Ready, starting, handed out or being freed. */
  #occupied = 0;
  #freeing = 0;
  /** After a failure only a caller makes it try again, or a missing back end would be started without end. */
  #failing = false;
  #closed = false;

  constructor(options: SlotOptions) {
    this.#options = options;
  }

  get counts(): { ready: number; waiting: number } {
    return { ready: this.#ready.length, waiting: this.#waiters.length };
  }

  /** Resolves when the stock is full, or as full as the slots allow. */
  async fill(): Promise<void> {
    this.#failing = false;
    this.balance();
    while (this.#starting.size > 0) await Promise.all(this.#starting);
  }

  /** A new sandbox and its slot. */
  take(signal?: AbortSignal): Promise<Sandbox> {
    if (this.#closed) return Promise.reject(poolClosed());
    if (signal?.aborted) return Promise.reject(signal.reason);
    const leave = (): void => {
      const index = this.#waiters.indexOf(waiter);
      if (index >= 0) this.#waiters.splice(index, 1)[0]?.reject(signal?.reason);
    };
    let waiter: Waiter;
    signal?.addEventListener('abort', leave);
    return new Promise<Sandbox>((resolve, reject) => {
      waiter = { resolve, reject };
      this.#waiters.push(waiter);
      this.#serve();
      // Starting a process blocks for a moment, so the caller goes first.
      setImmediate(() => this.balance());
    }).finally(() => signal?.removeEventListener('abort', leave));
  }

  /** An empty slot, for a sandbox that is resumed. */
  async takeEmpty(signal?: AbortSignal): Promise<void> {
    if (this.#occupied < this.#options.slots && this.#waiters.length === 0) this.#occupied++;
    else await (await this.take(signal)).destroy().catch(() => {});
  }

  /** Gives a slot back once `ending` has settled. */
  async free(ending?: Promise<unknown>): Promise<void> {
    this.#freeing++;
    await ending?.catch(() => {});
    this.#freeing--;
    this.#occupied--;
    this.balance();
  }

  balance(): void {
    if (this.#closed) return;
    this.#serve();
    const { slots, warm, reclaim } = this.#options;
    const wanted = this.#waiters.length + (this.#failing ? 0 : warm) - this.#ready.length;
    while (this.#starting.size < Math.min(wanted, MAX_STARTING) && this.#occupied < slots) this.#start();
    while (this.#waiters.length > this.#starting.size + this.#freeing + slots - this.#occupied) if (!reclaim()) break;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const waiter of this.#waiters.splice(0)) waiter.reject(poolClosed());
    await Promise.allSettled(this.#starting);
    await Promise.allSettled(this.#ready.splice(0).map((sandbox) => sandbox.destroy()));
  }

  #serve(): void {
    while (this.#waiters.length > 0) {
      const sandbox = this.#ready.shift();
      if (!sandbox) return;
      if (sandbox.alive) this.#waiters.shift()?.resolve(sandbox);
      else void this.free(sandbox.destroy());
    }
  }

  #start(): void {
    this.#occupied++;
    const start = this.#options.create().then(
      (sandbox) => {
        this.#failing = false;
        this.#ready.push(sandbox);
      },
      (error) => {
        this.#failing = true;
        this.#occupied--;
        this.#waiters.shift()?.reject(error);
        throw error;
      },
    );
    const next = (): void => {
      this.#starting.delete(start);
      this.balance();
    };
    this.#starting.add(start);
    start.then(next, next);
  }
}
