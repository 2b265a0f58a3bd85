import type { Parameter, Row, Sql, Value } from '../database.js';
import type { Connection, Statement } from './driver.js';

// A statement costs about as much as two rows do. Sizes are powers of two, so that few statements are kept.
const MOST_ROWS = 32;

/** Statements on a connection, each prepared once. */
export class Statements implements Sql {
  readonly #connection: Connection;
  readonly #prepared = new Map<string, Statement>();
  readonly #columns = new Map<Statement, string[]>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  prepare(text: string): Statement {
    let statement = this.#prepared.get(text);
    if (!statement) {
      statement = this.#connection.prepare(translate(text));
      statement.setReturnArrays(true);
      this.#prepared.set(text, statement);
    }
    return statement;
  }

  async all<Result>(text: string, parameters: readonly Parameter[] = []): Promise<Result[]> {
    const statement = this.prepare(text);
    const rows = statement.all(...parameters.map(bind));
    let columns = this.#columns.get(statement);
    // A migration by another process may have added a column since.
    if (!columns || (rows[0] && rows[0].length !== columns.length)) {
      columns = statement.columns().map(({ name }) => name);
      this.#columns.set(statement, columns);
    }
    return rows.map((values) => named(columns, values));
  }

  async insert(table: string, rows: readonly Row[], onConflict = ''): Promise<void> {
    const columns = Object.keys(rows[0] ?? {});
    for (let done = 0; done < rows.length; ) {
      const count = Math.min(MOST_ROWS, 2 ** Math.floor(Math.log2(rows.length - done)));
      const values: Value[] = [];
      for (const row of rows.slice(done, done + count)) for (const column of columns) values.push(row[column] ?? null);
      const tuples = `,(${',?'.repeat(columns.length).slice(1)})`.repeat(count).slice(1);
      this.prepare(`insert into ${table} (${columns}) values ${tuples} ${onConflict}`).run(...values);
      done += count;
    }
  }

  async update(table: string, key: string, rows: readonly Row[]): Promise<void> {
    const columns = Object.keys(rows[0] ?? {}).filter((column) => column !== key);
    if (columns.length === 0) return;
    const statement = this.prepare(`update ${table} set ${columns.map((column) => `${column} = ?`)} where ${key} = ?`);
    for (const row of rows) statement.run(...columns.map((column) => row[column] ?? null), row[key] ?? null);
  }

  async script(text: string): Promise<void> {
    this.#connection.exec(translate(text));
  }

  /** The packaged driver keeps the file open until every statement has been collected. */
  forget(): void {
    this.#prepared.clear();
    this.#columns.clear();
  }
}

/** The driver can name the values itself, but takes twice as long. */
function named<Result>(columns: readonly string[], values: readonly Value[]): Result {
  const row = Object();
  for (let index = 0; index < columns.length; index++) row[columns[index] ?? index] = values[index];
  return row;
}

function translate(text: string): string {
  return text
    .replace(/\b(from|into|update|join|table|on) perdure\./g, '$1 ')
    .replaceAll('in (?)', 'in (select value from json_each(?))')
    .replaceAll('NOW_MS', '(select now_ms())');
}

function bind(parameter: Parameter): Value {
  return typeof parameter !== 'object' || parameter === null || parameter instanceof Uint8Array
    ? parameter
    : JSON.stringify(parameter);
}
