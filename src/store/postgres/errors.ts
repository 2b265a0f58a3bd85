import { type ErrorCode, isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';

const DEADLOCK = '40P01';
const SERIALIZATION_FAILURE = '40001';
const IDLE_IN_TRANSACTION = '25P03';
// What a prepared `select *` gets once a migration has added a column.
const PLAN_CHANGED = '0A000';

const AWAY = 'Check that PostgreSQL is running, and the host and port in the URL.';
const FIX_TLS = 'Name the certificate of its authority with sslrootcert=FILE, and use the host name that it certifies.';

/** By SQLSTATE or Node's error code. The first match counts. */
const CAUSES: readonly [codes: RegExp, code: ErrorCode, advice: string][] = [
  [/^28P01$/, 'store_failed', 'Check the user and password in the URL, or PGPASSWORD.'],
  [/^28000$/, 'store_failed', "Check the user and sslmode in the URL, and the server's pg_hba.conf."],
  [/^3D000$/, 'store_failed', 'Create it with createdb, or name another in the URL.'],
  [
    /^42501$/,
    'store_failed',
    `Grant the user CREATE on the database, or make it the owner of the store's schema ("perdure" by default).`,
  ],
  [/^53100$/, 'store_full', 'Free some space and try again; all that was committed is safe.'],
  [/^53300$/, 'store_unavailable', 'Lower pool_size in the URL, raise max_connections, or add a pooler.'],
  [/^XX00[12]$/, 'store_corrupt', 'Restore it from a backup.'],
  [/^22021$/, 'invalid_input', 'Names and ids may not hold NUL.'],
  // After a failover, the old address may lead to a standby for a while.
  [/^25006$/, 'store_unavailable', 'The URL must lead to the primary server.'],
  [/^(40001|40P01|55P03|25P03|57014)$/, 'store_unavailable', 'It is too busy, or this process was paused. Try again.'],
  [/^(08|53|57|58)...$/, 'store_unavailable', AWAY],
  [/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/, 'store_failed', FIX_TLS],
  [/^(ERR_SSL|ERR_OSSL)/, 'store_failed', 'Check sslmode, sslcert and sslkey in the URL.'],
  [/^E(CONN|HOST|NET|AI_|ADDR|NOTFOUND|PIPE|TIMEDOUT|MFILE)/, 'store_unavailable', AWAY],
];

/** What the driver and PgBouncer say only in words. */
const MESSAGES: readonly [words: RegExp, code: ErrorCode, advice: string][] = [
  [/does not support SSL/, 'store_failed', 'Turn on TLS in the server, or use sslmode=disable.'],
  [/^SASL|authentication failed/, 'store_failed', 'Check the user and password in the URL, or PGPASSWORD.'],
  [/^no such database/, 'store_failed', "Name one of the pooler's databases in the URL."],
  [/^ENOENT.*open|^EACCES.*open|^EISDIR/, 'invalid_config', 'Check sslrootcert, sslcert and sslkey in the URL.'],
  [/^Connection terminated|^timeout e|not queryable|^connect E|^no answer/, 'store_unavailable', AWAY],
];

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : '';
}

/** Whether the server rolled the transaction back for a reason that a second try need not meet. */
export function wasRolledBack(error: unknown): boolean {
  return [DEADLOCK, SERIALIZATION_FAILURE, IDLE_IN_TRANSACTION, PLAN_CHANGED].includes(codeOf(error));
}

export function lacksTls(error: unknown): boolean {
  return messageOf(error).includes('does not support SSL');
}

/** Says what went wrong with the store at `location`, and what to do about it. */
export function explain(error: unknown, location: string): PerdureError {
  if (isPerdureError(error)) return error;
  // A host with several addresses fails once for each.
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const detail = messageOf(first);
  const [, code = 'store_failed', advice = ''] =
    MESSAGES.find(([words]) => words.test(detail)) ?? CAUSES.find(([codes]) => codes.test(codeOf(first))) ?? [];
  // No `cause`: the driver hangs its client, with the password, on some errors.
  return new PerdureError(code, `Cannot use the store ${location}: ${detail.replace(/\.$/, '')}. ${advice}`.trim());
}
