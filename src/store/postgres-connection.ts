import type { PoolClient, QueryResult } from 'pg';
import type { Parameter, Row, Sql } from './database.js';
import { insertRows, type Statement, translate, updateRows } from './postgres-statements.js';

/**
 * A connection on loan from a pool. Statements that return nothing are sent without waiting for their answers, so a
 * transaction's writes and its commit share one round trip. If one fails, the next statement that is awaited throws.
 */
export class Connection implements Sql {
  readonly #client: PoolClient;
  readonly #patienceMs: number | undefined;
  /** The first error is the cause: those after it only say that the transaction has failed. */
  #failure: unknown;
  #dropped = false;

  /** After `patienceMs` without an answer, the connection is taken for dead. */
  constructor(client: PoolClient, patienceMs: number | undefined) {
    this.#client = client;
    this.#patienceMs = patienceMs;
    client.on('error', this.#onDrop);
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
    await this.ask(translate(text));
  }

  /** Runs PostgreSQL's own SQL, and gives the rows of its last statement. */
  async ask<Result>(statement: Statement): Promise<Result[]> {
    const timer = this.#patienceMs === undefined ? undefined : setTimeout(this.#giveUp, this.#patienceMs);
    const answer: QueryResult | QueryResult[] | undefined = await this.#client.query(statement).catch(this.#onFailure);
    clearTimeout(timer);
    // A `commit` after a failed statement rolls back and reports no error of its own.
    if (this.#failure || !answer) throw this.#failure;
    return [answer].flat().at(-1)?.rows ?? [];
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
    this.#client.query(statement).catch(this.#onFailure);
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
