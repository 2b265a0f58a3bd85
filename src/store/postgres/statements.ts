import type { Parameter, Row, Value } from '../database.js';

import { arrayOf } from './arrays.js';
import { DEFAULT_SCHEMA } from './url.js';

export interface Statement {
  text: string;
  values?: Parameter[];
}

export const NOW_MS = 'floor(extract(epoch from statement_timestamp()) * 1000)::bigint';

const TOKENS = /'[^']*'|(?:not )?in \(\?\)|\?|NOW_MS/g;

/** Puts the store's portable SQL into PostgreSQL's words. */
export function translate(text: string, parameters: readonly Parameter[] = []): Statement {
  let count = 0;
  const translated = text.replace(TOKENS, (token) => {
    if (token.startsWith("'")) return token;
    if (token === 'NOW_MS') return NOW_MS;
    const value = parameters[count++];
    if (token !== '?') return token.startsWith('not') ? `<> all($${count})` : `= any($${count})`;
    // A parameter takes the type of the column beside it, and `bigint` cannot read a fraction.
    return typeof value === 'number' && !Number.isSafeInteger(value) ? `$${count}::float8` : `$${count}`;
  });
  return { text: translated, values: [...parameters] };
}

const OWN_SCHEMA = /\bperdure(?=\.[a-z])|(?<=\bschema )perdure\b|'perdure'/g;

/** The store's SQL names the schema `perdure`, and holds no user's text. This moves it to another schema. */
export function inSchema(text: string, schema: string): string {
  if (schema === DEFAULT_SCHEMA) return text;
  return text.replace(OWN_SCHEMA, (found) => (found.startsWith("'") ? `'${schema}'` : `"${schema}"`));
}

/** One statement for any number of rows. */
export function insertRows(table: string, rows: readonly Row[], onConflict = ''): Statement {
  const { columns, source, expressionOf, values } = unnest(rows);
  const text = `insert into perdure.${table} (${columns}) select ${columns.map(expressionOf)} from ${source} ${onConflict}`;
  return { text, values };
}

export function updateRows(table: string, key: string, rows: readonly Row[]): Statement {
  const { columns, source, expressionOf, values } = unnest(rows);
  const changes = columns.filter((column) => column !== key).map((column) => `${column} = ${expressionOf(column)}`);
  return { text: `update perdure.${table} set ${changes} from ${source} where ${table}.${key} = given.${key}`, values };
}

interface Unnested {
  columns: string[];
  /** The rows as a table named `given`. */
  source: string;
  expressionOf(column: string): string;
  values: Value[];
}

/** Sends each column as one array. A column that is null throughout has no type to go by, and needs no array. */
function unnest(rows: readonly Row[]): Unnested {
  const columns = Object.keys(rows[0] ?? {});
  const arrays = columns.flatMap((name) => {
    const array = arrayOf(rows.map((row) => row[name] ?? null));
    return array ? { name, ...array } : [];
  });
  const names = arrays.map(({ name }) => name);
  return {
    columns,
    source: `unnest(${arrays.map(({ type }, index) => `$${index + 1}::${type}[]`)}) as given (${names})`,
    expressionOf: (column) => (names.includes(column) ? `given.${column}` : 'null'),
    values: arrays.map(({ value }) => value),
  };
}
