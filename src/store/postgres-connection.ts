import type { PoolClient, QueryResult } from 'pg';
import type { Parameter, Row, Sql } from './database.js';
import { type Plans, plansOf } from './postgres-plans.js';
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
  #plans: Plans | undefined;

  /** After `patienceMs` without an answer, the connection is taken for dead. */
  constructor(client: PoolClient, patienceMs: number | undefined) {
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

  #query(statement: Statement): Promise<QueryResult | QueryResult[]> {
    return this.#client.query({
      ...statement,
      name: statement.values?.length ? this.#plans?.nameOf(statement.text) : undefined,
    });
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
