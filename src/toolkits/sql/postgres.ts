import { unescape as unescapeUrl } from 'node:querystring';
import type { Client } from 'pg';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { lacksTls } from '../../store/postgres/errors.js';
import { type Address, addressOf, warnOfUnheeded } from '../../store/postgres/url.js';
import { exactInteger, MOST_RESULT_BYTES, type Query, type Reader, type Rows, TOO_LARGE, tookTooLong } from './rows.js';

const QUERY_CANCELED = '57014';
const finite = (text: string): number | string => (Number.isFinite(Number(text)) ? Number(text) : text);
/** By type id: boolean, the integers and the floats. The rest stay as the server wrote them, so no date shifts its zone. */
const PARSERS: Record<number, (text: string) => unknown> = {
  16: (text) => text === 't',
  20: exactInteger,
  21: Number,
  23: Number,
  700: finite,
  701: finite,
};

const SCHEMA_SQL = `
  select format('%s (%s)', c.oid::regclass,
    string_agg(format('%I %s', a.attname, format_type(a.atttypid, a.atttypmod)), ', ' order by a.attnum))
  from pg_class c
    join pg_namespace n on n.oid = c.relnamespace
    join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  where c.relkind in ('r', 'p', 'v', 'm', 'f') and not c.relispartition
    and n.nspname not in ('pg_catalog', 'information_schema') and has_column_privilege(c.oid, a.attnum, 'select')
  group by c.oid order by 1`;

// The session's own role counts, since a query can take up any role that it is a member of.
const IS_SUPERUSER = `select exists (select from pg_roles where rolsuper and pg_has_role(session_user, oid, 'member'))`;

/** Each query gets a connection of its own, so no setting or lock outlives it. */
export function postgresReader(url: string): Reader {
  const address = addressOf(url);
  warnOfUnheeded(address, 'queries');
  const { password, searchParams } = new URL(address.connectionString);
  return {
    dialect: 'PostgreSQL',
    placeholders: '$1, $2 and so on',
    schemaSql: SCHEMA_SQL,
    secrets: [password, unescapeUrl(password), searchParams.get('password') ?? ''],
    async run(query, signal) {
      const client = await connect(address, query);
      const { stream } = client.connection;
      const stop = (): unknown => stream.destroy(tookTooLong(query));
      let bytes = 0;
      stream.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MOST_RESULT_BYTES) stream.destroy(new Error(TOO_LARGE));
      });
      signal.addEventListener('abort', stop);
      try {
        if (signal.aborted) throw tookTooLong(query);
        return await select(client, query);
      } catch (error) {
        throw isRecord(error) && error.code === QUERY_CANCELED ? tookTooLong(query) : error;
      } finally {
        signal.removeEventListener('abort', stop);
        await client.end();
      }
    },
  };
}

async function connect({ connectionString, plainFallback, location }: Address, query: Query): Promise<Client> {
  const { default: pg } = await import('pg');
  async function open(connectionString: string): Promise<Client> {
    const client = new pg.Client({
      connectionString,
      connectionTimeoutMillis: query.timeoutSeconds * 1000,
      types: { getTypeParser: (id: number) => PARSERS[id] ?? String },
    });
    // The query under way gets the same error.
    await client.on('error', () => {}).connect();
    return client;
  }
  return open(connectionString)
    .catch((error) => (plainFallback && lacksTls(error) ? open(plainFallback) : Promise.reject(error)))
    .catch((error) => Promise.reject(new Error(`Cannot connect to ${location}: ${messageOf(error)}`)));
}

/** The transaction is never committed. */
async function select(client: Client, { sql, params, maxRows, timeoutSeconds }: Query): Promise<Rows> {
  await client.query(`begin read only; set local statement_timeout = ${Math.ceil(timeoutSeconds * 1000)}`);
  if ((await client.query(IS_SUPERUSER)).rows[0]?.exists) {
    throw new PerdureError(
      'invalid_config',
      "sqlTools: a superuser can read and write the server's files even in a read-only transaction. Connect as a role that can only read: create role reader login password '…' in role pg_read_all_data;",
    );
  }
  // The server's grammar lets a cursor be only a query, and the extended protocol lets a message be only one statement.
  const declare = { text: `declare result no scroll cursor for ${sql}`, values: params, queryMode: 'extended' };
  await client.query(declare);
  const { fields, rows } = await client.query({ text: `fetch ${maxRows + 1} from result`, rowMode: 'array' });
  return { columns: fields.map(({ name }) => name), rows: rows.slice(0, maxRows), truncated: rows.length > maxRows };
}
