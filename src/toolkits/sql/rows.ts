export interface Query {
  sql: string;
  params: (string | number | null)[];
  maxRows: number;
  timeoutSeconds: number;
}

export interface Rows {
  columns: string[];
  rows: unknown[][];
  /** There were more rows than these. */
  truncated: boolean;
}

/** One kind of database, as the SQL toolkit sees it. */
export interface Reader {
  dialect: string;
  placeholders: string;
  /** Gives one row for each table, whose one column describes it. */
  schemaSql: string;
  secrets: string[];
  run(query: Query, signal: AbortSignal): Promise<Rows>;
}

/** A few rows can be huge, so there is a limit on their size too. */
export const MOST_RESULT_BYTES = 8 * 1024 * 1024;
export const TOO_LARGE = 'The result is over 8 MB. Select less.';

export function tookTooLong({ timeoutSeconds }: Query): Error {
  return new Error(`The query was stopped at the limit of ${timeoutSeconds} s. Make it narrower.`);
}

/** A number if JSON can carry it exactly, and otherwise its digits. */
export function exactInteger(value: bigint | string): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}
