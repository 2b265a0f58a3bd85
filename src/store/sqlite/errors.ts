import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';

const BUSY = 5;
const LOCKED = 6;
const READONLY = 8;
const IOERR = 10;
const CORRUPT = 11;
const FULL = 13;
const CANTOPEN = 14;
const PROTOCOL = 15;
const NOTADB = 26;

// The packaged driver gives an error that it meets while reading rows without its code.
const CODES_BY_TEXT = [
  [/database (table |schema )?is locked|locking protocol/, BUSY],
  [/database or disk is full|disk I\/O error/, FULL],
  [/disk image is malformed|file is not a database/, CORRUPT],
] as const;

/** SQLite's primary result code, if the error is SQLite's. */
function codeOf(error: unknown): number | undefined {
  if (!(error instanceof Error)) return undefined;
  const code = 'errcode' in error ? error.errcode : 'sqliteCode' in error ? error.sqliteCode : undefined;
  return typeof code === 'number' ? code & 0xff : CODES_BY_TEXT.find(([text]) => text.test(error.message))?.[1];
}

export function isBusy(error: unknown): boolean {
  const code = codeOf(error);
  return code === BUSY || code === LOCKED || code === PROTOCOL;
}

/** Says what went wrong with the store at `path`, and what to do about it. */
export function explain(error: unknown, path: string): PerdureError {
  if (isPerdureError(error)) return error;
  const code = codeOf(error);
  const cause = { cause: error };
  const detail = messageOf(error);
  if (isBusy(error)) {
    return new PerdureError(
      'store_unavailable',
      `The store ${path} is locked by another process. End or resume that process.`,
      cause,
    );
  }
  if (code === FULL || code === IOERR || detail.includes('ENOSPC')) {
    const message = `Cannot write to the store ${path}: the disk is full or failing (${detail}). Free some space and try again; all that was committed is safe.`;
    return new PerdureError('store_full', message, cause);
  }
  if (code === CORRUPT || code === NOTADB) {
    const message = `The store ${path} is damaged or is not a Perdure store (${detail}). Restore it from a backup, or name another with --db.`;
    return new PerdureError('store_corrupt', message, cause);
  }
  const advice =
    code === CANTOPEN || code === READONLY || code === undefined ? ' Check the path and its permissions.' : '';
  return new PerdureError('store_failed', `Cannot use the store ${path}: ${detail}.${advice}`, cause);
}
