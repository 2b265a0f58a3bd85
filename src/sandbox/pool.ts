import { checkKeys } from '../kernel/options.js';
import type { Sandbox, SandboxBackend, SuspendedSandbox } from './backend.js';
import { KeyLocks } from './key-locks.js';
import { poolClosed, Slots } from './slots.js';
import { checkCount, checkSeconds, type SandboxSpecOptions, sandboxSpec } from './spec.js';

export interface SandboxPoolOptions extends SandboxSpecOptions {
  backend: SandboxBackend;
  /** The most sandboxes that exist at once, ready ones included. Default 8. */
  slots?: number;
  /** How many are kept ready, from the first `acquire` or `warm` on. Default 2. */
  warm?: number;
  /** How long a session keeps a sandbox that it is not using, unless another needs the slot. Default 60. */
  idleSeconds?: number;
  /** How many sessions' memory is kept on disk, where the back end can. The oldest goes first. Default 32. */
  maxSuspended?: number;
}

export interface AcquireOptions {
  /** Names the files that the caller expects, such as a revision's hash. A sandbox left with others is replaced. */
  version?: string;
  /** Fills the empty workspace of a new sandbox. The pool pushes it. */
  restore?(workspace: string): Promise<void>;
  signal?: AbortSignal;
}

/** The sole use of a session's sandbox. End it with `release` or `discard`; later calls of either do nothing. */
export interface SandboxLease {
  readonly sandbox: Sandbox;
  /** `kept` and `resumed` sandboxes are as the session left them. */
  readonly origin: 'new' | 'kept' | 'resumed';
  /** Keeps the sandbox for this session. `version` names the files that it now holds; by default, as when acquired. */
  release(version?: string): void;
  /** Destroys it, as when nobody knows what its workspace holds. */
  discard(): Promise<void>;
}

type Found = Pick<SandboxLease, 'sandbox' | 'origin'>;
const OPTIONS = ['backend', 'slots', 'warm', 'idleSeconds', 'maxSuspended', 'limits', 'network', 'env'];

/** Gives each session a sandbox of its own. One that was used never serves another session. */
export class SandboxPool {
  readonly #slots: Slots;
  readonly #idleMs: number;
  readonly #maxSuspended: number;
  readonly #locks = new KeyLocks();
  readonly #leases = new Set<SandboxLease>();
  /** Both by session, oldest first. */
  readonly #idle = new Map<string, { sandbox: Sandbox; version?: string; timer: NodeJS.Timeout }>();
  readonly #suspended = new Map<string, { saved: Promise<SuspendedSandbox | undefined>; version?: string }>();
  readonly #chores = new Set<Promise<unknown>>();
  #closed = false;

  constructor(options: SandboxPoolOptions) {
    checkKeys('Sandbox', options, OPTIONS);
    const { backend, slots = 8, warm = 2, idleSeconds = 60, maxSuspended = 32 } = options;
    checkCount('slots', slots, 1);
    checkCount('warm', warm, 0);
    checkCount('maxSuspended', maxSuspended, 0);
    checkSeconds('idleSeconds', idleSeconds);
    const spec = sandboxSpec(options);
    this.#idleMs = idleSeconds * 1000;
    this.#maxSuspended = maxSuspended;
    const reclaim = (): boolean => {
      const [oldest] = this.#idle.keys();
      if (oldest !== undefined) void this.suspend(oldest);
      return oldest !== undefined;
    };
    this.#slots = new Slots({ slots, warm, create: async () => backend.create(spec), reclaim });
  }

  get counts(): { ready: number; waiting: number; leased: number; idle: number; suspended: number } {
    return { ...this.#slots.counts, leased: this.#leases.size, idle: this.#idle.size, suspended: this.#suspended.size };
  }

  /** Fills the stock of ready sandboxes. Rejects if the back end does not work here. */
  warm(): Promise<void> {
    return this.#slots.fill();
  }

  /** Waits for the session's earlier lease to end, then for a slot. `key` must never stand for another session. */
  async acquire(key: string, options: AcquireOptions = {}): Promise<SandboxLease> {
    const unlock = await this.#locks.lock(key, options.signal);
    try {
      if (this.#closed) throw poolClosed();
      const lease = this.#lease(key, await this.#track(this.#find(key, options)), options.version, unlock);
      if (!this.#closed) return lease;
      await lease.discard();
      throw poolClosed();
    } catch (error) {
      unlock();
      throw error;
    }
  }

  /** Takes an idle session's slot back now. Its memory is saved if the back end can; its files are the caller's to restore. */
  async suspend(key: string): Promise<void> {
    const idle = this.#takeIdle(key);
    if (!idle) return;
    const { sandbox, version } = idle;
    if (!sandbox.suspend || this.#maxSuspended === 0) return this.#destroy(sandbox);
    // Memory is a cache: without it the session goes on in a new sandbox, with its files.
    const saved = sandbox.suspend().catch(() => undefined);
    this.#suspended.set(key, { saved, version });
    const [oldest = key] = this.#suspended.keys();
    if (this.#suspended.size > this.#maxSuspended) void this.forget(oldest);
    await this.#track(this.#slots.free(saved));
  }

  /** Drops whatever is kept for a session that holds no lease. */
  async forget(key: string): Promise<void> {
    const idle = this.#takeIdle(key);
    const suspended = this.#suspended.get(key);
    this.#suspended.delete(key);
    if (idle) await this.#destroy(idle.sandbox);
    if (suspended) await this.#track(suspended.saved.then((saved) => saved?.discard()).catch(() => {}));
  }

  /** Destroys every sandbox, those in use too. */
  async close(): Promise<void> {
    this.#closed = true;
    void this.#track(this.#slots.close());
    for (const key of [...this.#idle.keys(), ...this.#suspended.keys()]) void this.forget(key);
    do {
      for (const lease of this.#leases) void lease.discard();
      await Promise.allSettled(this.#chores);
    } while (this.#chores.size + this.#leases.size > 0);
  }

  async #find(key: string, { version, restore, signal }: AcquireOptions): Promise<Found> {
    const idle = this.#idle.get(key);
    if (idle?.sandbox.alive && idle.version === version) {
      this.#takeIdle(key);
      return { sandbox: idle.sandbox, origin: 'kept' };
    }
    const resumed = await this.#resume(key, version, signal);
    if (resumed) return { sandbox: resumed, origin: 'resumed' };
    void this.forget(key);
    const sandbox = await this.#slots.take(signal);
    try {
      await restore?.(sandbox.workspace);
      if (restore) await sandbox.push?.();
      return { sandbox, origin: 'new' };
    } catch (error) {
      await this.#destroy(sandbox);
      throw error;
    }
  }

  async #resume(key: string, version: string | undefined, signal?: AbortSignal): Promise<Sandbox | undefined> {
    const suspended = this.#suspended.get(key);
    if (!suspended || suspended.version !== version) return undefined;
    // Out of the list while it waits, or the session that makes room for it could push it off the end.
    this.#suspended.delete(key);
    const saved = await suspended.saved;
    if (!saved) return undefined;
    try {
      await this.#slots.takeEmpty(signal);
    } catch (error) {
      if (this.#closed) await saved.discard();
      else this.#suspended.set(key, suspended);
      throw error;
    }
    return saved.resume().catch(() => this.#slots.free().then(() => undefined));
  }

  #lease(key: string, { sandbox, origin }: Found, acquired: string | undefined, unlock: () => void): SandboxLease {
    const lease: SandboxLease = {
      sandbox,
      origin,
      release: (version = acquired) => {
        if (!sandbox.alive || this.#closed) return void lease.discard();
        if (!this.#leases.delete(lease)) return;
        const timer = setTimeout(() => this.suspend(key), this.#idleMs).unref();
        this.#idle.set(key, { sandbox, version, timer });
        unlock();
        // Later, so that the session's own next call, if it is waiting, finds the sandbox still there.
        setImmediate(() => this.#slots.balance());
      },
      discard: async () => {
        if (!this.#leases.delete(lease)) return;
        await this.#destroy(sandbox);
        unlock();
      },
    };
    this.#leases.add(lease);
    return lease;
  }

  #takeIdle(key: string): { sandbox: Sandbox; version?: string } | undefined {
    const idle = this.#idle.get(key);
    this.#idle.delete(key);
    clearTimeout(idle?.timer);
    return idle;
  }

  #destroy(sandbox: Sandbox): Promise<void> {
    return this.#track(this.#slots.free(sandbox.destroy()));
  }

  /** Work that `close` must wait for. */
  #track<Value>(chore: Promise<Value>): Promise<Value> {
    const done = (): void => void this.#chores.delete(chore);
    this.#chores.add(chore);
    chore.then(done, done);
    return chore;
  }
}
