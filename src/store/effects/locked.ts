import { type Dialect, pairKey, type Sql } from '../database.js';
import { causeOf, type EffectColumns, hasExpired, spendsOf } from './rows.js';

/** The rows of `effects` that one transaction has locked. It changes them in memory, and saves the difference. */
export class LockedEffects {
  /** The causes of the sessions that wait for a row which has changed. */
  readonly awaited = new Set<string>();
  readonly #stored = new Map<string, EffectColumns>();
  /** The stored rows that `change` has changed, each with whether its time of expiry was among the changes. */
  readonly #changed = new Map<EffectColumns, boolean>();
  readonly #rows = new Map<string, EffectColumns>();
  readonly #unlocked = new Set<string>();

  /**
   * Call it with the sessions locked, and before the budgets. A row that is not there cannot be locked, so where writers
   * run side by side, the `hoped` rows are inserted first. They count as absent, and are removed again unless they are put.
   */
  async lock(
    sql: Sql,
    dialect: Dialect,
    now: number,
    keys: string[],
    hoped: Map<string, EffectColumns>,
  ): Promise<void> {
    const racing = dialect.name !== 'sqlite';
    const sorted = racing ? [...hoped.values()].sort((a, b) => (a.key < b.key ? -1 : 1)) : [];
    if (sorted.length > 0) await sql.insert('effects', sorted, 'on conflict do nothing');
    const query = `select * from perdure.effects where key in (?) ${racing ? `order by key ${dialect.lock}` : ''}`;
    for (const row of await sql.all<EffectColumns>(query, [keys])) {
      const own = racing ? hoped.get(row.key) : undefined;
      const inserted = own?.holder === row.holder && own.stamp === row.stamp;
      this.#stored.set(row.key, inserted ? own : row);
      if (!inserted && !hasExpired(row, now)) this.#rows.set(row.key, row);
    }
    for (const { key } of sorted) if (!this.#stored.has(key)) this.#unlocked.add(key);
  }

  /** Its row was deleted between the insert and the lock, so another transaction may be taking the key. */
  isUnlocked(key: string): boolean {
    return this.#unlocked.has(key);
  }

  get(key: string): EffectColumns | undefined {
    return this.#rows.get(key);
  }

  all(): EffectColumns[] {
    return [...this.#rows.values()];
  }

  budgetKeys(): string[] {
    return this.all().flatMap((row) => Object.keys(spendsOf(row)).map((name) => pairKey(row.tenant, name)));
  }

  put(row: EffectColumns): void {
    const earlier = this.#rows.get(row.key);
    if (earlier?.waited && earlier.state !== row.state) this.awaited.add(causeOf(row.key));
    this.#rows.set(row.key, row);
  }

  /** Changes a row in place. */
  change(
    row: EffectColumns,
    changes: Partial<Pick<EffectColumns, 'state' | 'uid' | 'outcome' | 'waited' | 'charged_at' | 'expires_at'>>,
  ): void {
    const { state = row.state, expires_at = row.expires_at } = changes;
    if (row.waited && state !== row.state) this.awaited.add(causeOf(row.key));
    this.#changed.set(row, this.#changed.get(row) || expires_at !== row.expires_at);
    Object.assign(row, changes);
  }

  delete({ key, waited }: EffectColumns): void {
    if (waited) this.awaited.add(causeOf(key));
    this.#rows.delete(key);
  }

  async save(sql: Sql): Promise<void> {
    const gone = [...this.#stored.keys()].filter((key) => !this.#rows.has(key));
    const added: EffectColumns[] = [];
    const replaced: EffectColumns[] = [];
    const moved: Partial<EffectColumns>[] = [];
    for (const row of this.#rows.values()) {
      const stored = this.#stored.get(row.key);
      const { key, state, uid, outcome, waited, charged_at } = row;
      if (!stored) added.push(row);
      else if (stored !== row || this.#changed.get(row)) replaced.push(row);
      // The usual change, which leaves the large indexes alone.
      else if (this.#changed.has(row)) moved.push({ key, state, uid, outcome, waited, charged_at });
    }
    if (gone.length > 0) await sql.all('delete from perdure.effects where key in (?)', [gone]);
    await sql.insert('effects', added, 'on conflict do nothing');
    await sql.update('effects', 'key', replaced);
    await sql.update('effects', 'key', moved);
  }
}
