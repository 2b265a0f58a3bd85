import type { PoolClient, QueryResult } from 'pg';
import type { Parameter, Row, Sql } from '../database.js';
import { type Plans, plansOf } from './plans.js';
import { inSchema, insertRows, NOW_MS, type Statement, translate, updateRows } from './statements.js';

/**
 * A connection on loan from a pool. Statements that return nothing are sent without waiting for their answers, so a
 * transaction's writes and its commit share one round trip. If one fails, the next statement that is awaited throws.
 *
 * To batch writes and to drop a dead connection, this class reaches the socket at `client.connection.stream`. That is no
 * documented part of `pg`, and nor is the `processID` that plans.ts reads, so package.json pins `pg` to one version. Run
 * test/postgres/ before moving the pin.
 */
export class Connection implements Sql {
  readonly #client: PoolClient;
  readonly #schema: string;
  readonly #patienceMs: number | undefined;
  readonly #settings: readonly string[];
  /** The first error is the cause: those after it only say that the transaction has failed. */
  #failure: unknown;
  #dropped = false;
  #plans: Plans | undefined;

  /** After `patienceMs` without an answer, the connection is taken for dead. `settings` are for every write. */
  constructor(client: PoolClient, patienceMs: number | undefined, settings: readonly string[], schema: string) {
    this.#schema = schema;
    this.#settings = settings;
    this.#client = client;
    this.#patienceMs = patienceMs;
    client.on('error', this.#onDrop);
  }

  /** Has statements prepared, where that is safe. */
  async keepPlans(): Promise<void> {
    this.#plans = await this.#await(plansOf(this.#client));
    if (this.#plans.expire()) this.#send({ text: 'discard plans' });
  }

  async all<Result>(text: string, parameters?: readonly Parameter[]): Promise<Result[]> {
    const statement = translate(text, parameters);
    if (!/^\s*(insert|update|delete)\b/.test(text) || /\breturning\b/.test(text)) return this.ask(statement);
    this.#send(statement);
    return [];
  }

  async insert(table: string, rows: readonly Row[], onConflict?: string): Promise<void> {
    if (rows.length > 0) this.#send(insertRows(table, rows, onConflict));
  }

  async update(table: string, key: string, rows: readonly Row[]): Promise<void> {
    if (Object.keys(rows[0] ?? {}).length > 1) this.#send(updateRows(table, key, rows));
  }

  async script(text: string): Promise<void> {
    await this.ask({ text: translate(text).text });
  }

  /** Runs PostgreSQL's own SQL, and gives the rows of its last statement. */
  async ask<Result>(statement: Statement): Promise<Result[]> {
    const asked = this.#query(statement);
    const { stream } = this.#client.connection;
    while (stream.writableCorked) stream.uncork();
    return [await this.#await(asked)].flat().at(-1)?.rows ?? [];
  }

  /** Begins a transaction, and gives the database's time. */
  async begin(): Promise<number> {
    const [begun] = await this.ask<{ now: number }>({ text: `${this.#beginning()} select ${NOW_MS} as now` });
    return begun?.now ?? 0;
  }

  /** Runs one statement as a transaction of its own, in one round trip. */
  async askAlone<Result>(statement: Statement): Promise<Result[]> {
    const plans = this.#plans;
    if (!plans || plans.pooled) {
      this.#send({ text: this.#beginning() });
      const [rows] = await Promise.all([this.ask<Result>(statement), this.ask({ text: 'commit' })]);
      return rows;
    }
    if (!plans.configured) {
      const settings = ["default_transaction_isolation = 'read committed'", ...this.#settings];
      await this.ask({ text: settings.map((setting) => `set ${setting};`).join(' ') });
      plans.configured = true;
    }
    return this.ask(statement);
  }

  #beginning(): string {
    return `begin isolation level read committed; ${this.#settings.map((setting) => `set local ${setting};`).join(' ')}`;
  }

  /** Gives the connection back. After a failure it is closed instead, which also rolls back. */
  release(failed: boolean): void {
    const spoiled = failed || this.#dropped;
    if (spoiled) this.#client.connection.stream.destroy();
    else this.#client.off('error', this.#onDrop);
    this.#client.release(spoiled);
  }

  #send(statement: Statement): void {
    if (this.#failure) throw this.#failure;
    // It leaves with the next statement that is awaited, in one write.
    this.#client.connection.stream.cork();
    this.#query(statement).catch(this.#onFailure);
  }

  #query({ text, values }: Statement): Promise<QueryResult | QueryResult[]> {
    const name = values?.length ? this.#plans?.nameOf(text) : undefined;
    return this.#client.query({ text: inSchema(text, this.#schema), values, name });
  }

  async #await<Answer>(asked: Promise<Answer>): Promise<Answer> {
    const timer = this.#patienceMs === undefined ? undefined : setTimeout(this.#giveUp, this.#patienceMs);
    const answer = await asked.catch(this.#onFailure);
    clearTimeout(timer);
    // A `commit` after a failed statement rolls back and reports no error of its own.
    if (this.#failure || !answer) throw this.#failure;
    return answer;
  }

  readonly #onFailure = (error: unknown): undefined => {
    this.#failure ??= error;
  };

  readonly #onDrop = (error: Error): void => {
    this.#dropped = true;
    this.#onFailure(error);
  };

  readonly #giveUp = (): void => {
    this.#onDrop(new Error(`no answer for ${this.#patienceMs} ms`));
    this.#client.connection.stream.destroy();
  };
}
