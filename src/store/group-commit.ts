import type { Clock } from '../kernel/clock.js';
import { isPerdureError } from '../kernel/errors.js';
import type { Hint } from '../kernel/store.js';
import { Batch, type Needs } from './batch.js';
import type { Database } from './database.js';

const LARGEST_BATCH = 512;

interface Write {
  needs: Needs;
  /** Decides the write, and returns the way to acknowledge it once the batch is on disk. */
  decide(batch: Batch): () => void;
  reject(error: unknown): void;
}

/** Gathers the writes of one tick, and those made while a transaction is under way, into one transaction. */
export class GroupCommit {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #onCommit: (hint: Hint) => void;
  readonly #queue: Write[] = [];
  #draining: Promise<void> | undefined;

  constructor(database: Database, clock: Clock, onCommit: (hint: Hint) => void) {
    this.#database = database;
    this.#clock = clock;
    this.#onCommit = onCommit;
  }

  write<Result>(needs: Needs, decide: (batch: Batch) => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      const decideLater = (batch: Batch): (() => void) => {
        const result = decide(batch);
        return () => resolve(result);
      };
      this.#queue.push({ needs, decide: decideLater, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves once no write is pending. */
  async idle(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    do {
      await new Promise<void>((resolve) => this.#clock.defer(resolve));
      await this.#commit(this.#queue.splice(0, LARGEST_BATCH));
    } while (this.#queue.length > 0);
    this.#draining = undefined;
  }

  async #commit(writes: readonly Write[]): Promise<void> {
    const database = this.#database;
    let done: { acknowledgements: (() => void)[]; hint: Hint };
    try {
      done = await database.transaction(async (sql, now) => {
        const batch = new Batch(sql, database.dialect, now);
        await batch.load(writes.map(({ needs }) => needs));
        return { acknowledgements: writes.map((write) => write.decide(batch)), hint: await batch.save() };
      });
    } catch (error) {
      // Unless the whole store is away, one write may be to blame, and it must fail alone.
      if (writes.length === 1 || isPerdureError(error, 'store_unavailable'))
        for (const write of writes) write.reject(error);
      else for (const write of writes) await this.#commit([write]);
      return;
    }
    for (const acknowledge of done.acknowledgements) acknowledge();
    this.#onCommit(done.hint);
  }
}
