import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { misconfigured } from '../../kernel/options.js';
import { type Toolkit, tool } from '../../tool/tool.js';
import { withDeadline } from '../deadline.js';
import { count, KIT_OPTIONS, parseOptions, seconds, toolkit } from '../kit.js';
import type { SqlToolsOptions } from '../options.js';
import { postgresReader } from './postgres.js';
import type { Query, Reader, Rows } from './rows.js';
import { sqliteReader } from './sqlite.js';

const SUBJECT = 'sqlTools';
const OPTIONS = {
  ...KIT_OPTIONS,
  db: z.string().min(1),
  maxRows: count.default(200),
  timeoutSeconds: seconds.default(10),
};
const MOST_TABLES = 1000;

/** `sql_schema` and `sql_query`, on a connection that the database itself holds to reading. */
export function sqlTools(given: SqlToolsOptions): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { name = 'sql', maxRows, timeoutSeconds } = options;
  const reader = readerOf(options.db);
  const run = (query: Omit<Query, 'timeoutSeconds'>, outer: AbortSignal): Promise<Rows> =>
    withDeadline(timeoutSeconds, outer, (signal) => reader.run({ ...query, timeoutSeconds }, signal));

  const schema = tool({
    name: `${name}_schema`,
    description: `Describe the tables and views of the ${reader.dialect} database.`,
    effect: 'read',
    async execute(_args, { signal }) {
      const { rows, truncated } = await run({ sql: reader.schemaSql, params: [], maxRows: MOST_TABLES }, signal);
      return [...rows.flat(), ...(truncated ? ['[There are more.]'] : [])].join('\n') || 'There are no tables.';
    },
  });
  const query = tool({
    name: `${name}_query`,
    description: `Run one read-only ${reader.dialect} SELECT. It gives at most ${maxRows} rows.`,
    input: z.object({
      sql: z.string().regex(/^[^\0]+$/, 'expected a statement'),
      params: z
        .array(z.union([z.string(), z.number(), z.null()]))
        .default([])
        .describe(`The values of ${reader.placeholders}`),
    }),
    effect: 'read',
    execute: (args, { signal }) => run({ ...args, maxRows }, signal),
  });
  return toolkit(SUBJECT, options, [schema, query], reader.secrets);
}

function readerOf(db: string): Reader {
  if (/^postgres(ql)?:\/\//i.test(db)) return postgresReader(db);
  if (db.includes('://')) throw misconfigured(SUBJECT, '"db" must be a SQLite file or a postgres:// URL.');
  if (!existsSync(db)) throw misconfigured(SUBJECT, `"db" is ${db}, but there is no such file.`);
  return sqliteReader(resolve(db));
}
