import type { McpConnection } from './connection.js';

interface Slot {
  connection: McpConnection;
  users: number;
  timer?: NodeJS.Timeout;
}

/** Connections by key. One that is in use is never closed, so there can be more than `most` while they all are. */
export class ConnectionPool {
  /** The one that was used longest ago comes first. */
  readonly #slots = new Map<string, Slot>();
  readonly #most: number;
  readonly #idleMs: number;

  constructor(most: number, idleSeconds: number) {
    this.#most = most;
    this.#idleMs = Math.min(idleSeconds * 1000, 2 ** 31 - 1);
  }

  async use<Value>(
    key: string,
    open: () => McpConnection,
    work: (connection: McpConnection) => Promise<Value>,
  ): Promise<Value> {
    const slot = this.#slots.get(key) ?? { connection: open(), users: 0 };
    clearTimeout(slot.timer);
    slot.users++;
    this.#slots.delete(key);
    this.#slots.set(key, slot);
    this.#trim();
    try {
      return await work(slot.connection);
    } finally {
      if (--slot.users === 0 && this.#slots.get(key) === slot)
        slot.timer = setTimeout(() => void this.#drop(key), this.#idleMs).unref();
      this.#trim();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#slots.keys()].map((key) => this.#drop(key)));
  }

  #trim(): void {
    for (const [key, { users }] of this.#slots) {
      if (this.#slots.size <= this.#most) return;
      if (users === 0) void this.#drop(key);
    }
  }

  async #drop(key: string): Promise<void> {
    const slot = this.#slots.get(key);
    this.#slots.delete(key);
    clearTimeout(slot?.timer);
    await slot?.connection.close();
  }
}
