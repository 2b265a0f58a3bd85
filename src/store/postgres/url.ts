import { PerdureError } from '../../kernel/errors.js';

const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'];
const DEFAULT_POOL_SIZE = 4;
export const DEFAULT_SCHEMA = 'perdure';
// With its prefix, the name of the channel must fit PostgreSQL's 63 bytes.
const SCHEMA_NAME = /^(?!pg_)[a-z_][a-z\d_]{0,49}$/;

/** What we or the driver act on. */
const HEEDED =
  /^(perdure_schema|pool_size|host|port|user|password|ssl|ssl(mode|cert|key|rootcert|negotiation)|uselibpqcompat|options|client_encoding|(fallback_)?application_name|(statement|lock|query|idle_in_transaction_session)_timeout)$/;
/** Settings that ask for nothing beyond what happens anyway. */
const HARMLESS = /^((channel_binding|gssencmode)=(prefer|disable)|target_session_attrs=any|pgbouncer=.*)$/;
const NAMES_SCHEMA = /^(schema|currentSchema|search_path)$/;

/** Where a PostgreSQL store is, and how to reach it. */
export interface Address {
  /** Fit to show: it holds no password. */
  location: string;
  connectionString: string;
  /** With `sslmode=prefer`, what to use if the server has no TLS. */
  plainFallback: string | undefined;
  poolSize: number;
  /** The schema that holds the store's tables. */
  schema: string;
}

/** Reads a `postgres://` URL, giving `sslmode` the meaning that it has for `psql`. */
export function addressOf(text: string): Address {
  const url = parse(text);
  const { searchParams } = url;
  const database = `${url.protocol}//${url.username && `${url.username}@`}${url.host}${url.pathname}`;
  const schema = searchParams.get('perdure_schema') ?? DEFAULT_SCHEMA;
  if (!SCHEMA_NAME.test(schema))
    throw invalid(
      database,
      'perdure_schema must be up to 50 small letters, digits or _, and not start with a digit or pg_',
    );
  const location = schema === DEFAULT_SCHEMA ? database : `${database}?perdure_schema=${schema}`;
  const poolSize = Number(searchParams.get('pool_size') ?? DEFAULT_POOL_SIZE);
  if (!Number.isInteger(poolSize) || poolSize < 1) throw invalid(location, 'pool_size must be a whole number from 1');

  const rootCertificate = searchParams.get('sslrootcert');
  const wantsTls = rootCertificate !== null || ['true', '1'].includes(searchParams.get('ssl') ?? '');
  const mode = searchParams.get('sslmode') ?? (process.env.PGSSLMODE || (wantsTls ? 'verify-full' : 'prefer'));
  if (!SSL_MODES.includes(mode)) throw invalid(location, `sslmode must be one of ${SSL_MODES.join(', ')}`);
  if (rootCertificate === 'system') {
    if (mode !== 'verify-full') throw invalid(location, 'sslrootcert=system needs sslmode=verify-full');
    searchParams.delete('sslrootcert');
  }
  if (mode === 'verify-ca' && rootCertificate === null) throw invalid(location, 'sslmode=verify-ca needs sslrootcert');

  searchParams.set('uselibpqcompat', 'true');
  const withMode = (sslMode: string): string => {
    searchParams.set('sslmode', sslMode);
    return url.href;
  };
  const plainFallback = mode === 'prefer' ? withMode('disable') : undefined;
  return { location, connectionString: withMode(mode), plainFallback, poolSize, schema };
}

/** What the URL asks for in vain. None is refused, since stores are in use under such URLs. No value is shown. */
export function unheeded({ connectionString, location, schema }: Address, use: 'store' | 'queries'): string[] {
  const { searchParams } = new URL(connectionString);
  const elsewhere = {
    store: `The store is in the schema "${schema}", which every process with this database shares. To choose another, use perdure_schema=NAME.`,
    queries: 'To choose the schema of queries, use options=-csearch_path=NAME.',
  }[use];
  return [...searchParams].flatMap(([name, value]) => {
    const ignored = `In the URL of ${location}, "${name.slice(0, 40)}" is ignored.`;
    if (name === 'perdure_schema' && use === 'queries') return `${ignored} ${elsewhere}`;
    if (NAMES_SCHEMA.test(name)) return use === 'store' && value === schema ? [] : `${ignored} ${elsewhere}`;
    if (name === 'options' && use === 'store' && value.includes('search_path') && !searchParams.has('perdure_schema'))
      return `In the URL of ${location}, search_path does not move the store. ${elsewhere}`;
    if (HEEDED.test(name) || HARMLESS.test(`${name}=${value}`)) return [];
    if (name === 'channel_binding') return `${ignored} To be sure which server answers, use sslmode=verify-full.`;
    return ignored;
  });
}

const warned = new Set<string>();

export function warnOfUnheeded(address: Address, use: 'store' | 'queries'): void {
  for (const warning of unheeded(address, use)) {
    if (!warned.has(warning)) process.emitWarning(warning);
    warned.add(warning);
  }
}

function parse(text: string): URL {
  // A URL for a Unix socket may have a user and no host, which `URL` refuses. Its `host` parameter wins over this one.
  const whole = text.replace(/@\/(?!.*@)/, '@localhost/');
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  // An unescaped character in a password pushes the rest of it into the parts that messages show.
  const spilled = url && `${url.pathname || url.search}${url.hash}`.includes('@');
  if (url && !spilled) return url;
  throw new PerdureError(
    'invalid_config',
    'The PostgreSQL URL cannot be read. Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any of / ? # @ in the password.',
  );
}

function invalid(location: string, problem: string): PerdureError {
  return new PerdureError('invalid_config', `In the URL of ${location}, ${problem}.`);
}
