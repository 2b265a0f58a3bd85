import type { Clock } from '../kernel/clock.js';

const MOST_KEYS = 256;

/**
 * Turns the look-ups of one tick into one query. Under load, a query for each would cost more than the commits do.
 * Every look-up is answered by a query that began after it was asked, so it is as fresh as one of its own.
 */
export class Gather<Row> {
  readonly #clock: Clock;
  readonly #query: (keys: string[]) => Promise<Row[]>;
  readonly #keyOf: (row: Row) => string;
  #next: { keys: Set<string>; rows: Promise<Map<string, Row[]>> } | undefined;

  constructor(clock: Clock, query: (keys: string[]) => Promise<Row[]>, keyOf: (row: Row) => string) {
    this.#clock = clock;
    this.#query = query;
    this.#keyOf = keyOf;
  }

  /** The rows are shared with others who asked for the same key. */
  async get(key: string): Promise<readonly Row[]> {
    if (!this.#next || this.#next.keys.size === MOST_KEYS) {
      const keys = new Set<string>();
      this.#next = { keys, rows: this.#run(keys) };
    }
    this.#next.keys.add(key);
    return (await this.#next.rows).get(key) ?? [];
  }

  async #run(keys: Set<string>): Promise<Map<string, Row[]>> {
    await new Promise<void>((resolve) => this.#clock.defer(resolve));
    if (this.#next?.keys === keys) this.#next = undefined;
    const found = new Map<string, Row[]>([...keys].map((key) => [key, []]));
    for (const row of await this.#query([...keys])) found.get(this.#keyOf(row))?.push(row);
    return found;
  }
}
