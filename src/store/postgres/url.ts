import { PerdureError } from '../../kernel/errors.js';

const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'];
const DEFAULT_POOL_SIZE = 4;

/** Where a PostgreSQL store is, and how to reach it. */
export interface Address {
  /** Fit to show: it holds no password. */
  location: string;
  connectionString: string;
  /** With `sslmode=prefer`, what to use if the server has no TLS. */
  plainFallback: string | undefined;
  poolSize: number;
}

/** Reads a `postgres://` URL, giving `sslmode` the meaning that it has for `psql`. */
export function addressOf(text: string): Address {
  const url = parse(text);
  const { searchParams } = url;
  const location = `${url.protocol}//${url.username && `${url.username}@`}${url.host}${url.pathname}`;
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
  return { location, connectionString: withMode(mode), plainFallback, poolSize };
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
