import type { Json } from './json.js';

/** Stable codes. Messages may be reworded; codes may not. */
export type ErrorCode =
  | 'invalid_input'
  | 'invalid_config'
  | 'limit_exceeded'
  | 'not_found'
  | 'conflict'
  | 'busy'
  | 'unauthorized'
  | 'forbidden'
  | 'rate_limited'
  | 'missing_key'
  | 'missing_package'
  | 'duplicate_key'
  | 'wait_inside_step'
  | 'not_serializable'
  | 'outcome_unknown'
  | 'step_failed'
  | 'child_failed'
  | 'check_failed'
  | 'embedding_failed'
  | 'closed'
  | 'store_newer'
  | 'store_corrupt'
  | 'store_full'
  | 'store_unavailable'
  | 'store_failed';

/** An error whose message says what happened, to what, and what to do. */
export class PerdureError extends Error {
  override readonly name = 'PerdureError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Goes by name rather than class, since an agent file may load its own copy of the package. */
export function isPerdureError(error: unknown, code?: ErrorCode): error is PerdureError {
  if (!(error instanceof Error) || error.name !== 'PerdureError') return false;
  return code === undefined || ('code' in error && error.code === code);
}

/** Marks a failure that waiting may mend, such as a 503 or a refused connection. */
export function passing<Failure extends Error>(error: Failure): Failure {
  return Object.assign(error, { passing: true });
}

export function isPassing(error: unknown): boolean {
  return error instanceof Error && 'passing' in error && error.passing === true;
}

/** The store cannot be written now, but may be later. An error that a step revived from the log is not one of these. */
export function isStoreAway(error: unknown): boolean {
  return error instanceof PerdureError && (error.code === 'store_unavailable' || error.code === 'store_full');
}

/** A store that is full or damaged will not mend by itself. */
export function isLasting(error: unknown): boolean {
  return isPerdureError(error) && error.code.startsWith('store_') && error.code !== 'store_unavailable';
}

/** An error as the log keeps it. */
export interface StoredError {
  code: string;
  message: string;
  /** The class of a thrown error, if it was not plain `Error`. */
  name?: string;
  /** @internal What a harness needs to give a framework the same error in a replay. */
  thrown?: Json;
}

const described = new WeakMap<Error, Json>();

/** Has `thrown` stored with the error, if it becomes a call's failure. */
export function storeWith(error: Error, thrown: Json): void {
  described.set(error, thrown);
}

export function storedWith(error: unknown): { thrown?: Json } | undefined {
  return error instanceof Error && described.has(error) ? { thrown: described.get(error) } : undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  if (typeof error !== 'object' || error === null) return String(error);
  if ('message' in error && typeof error.message === 'string') return error.message;
  try {
    return JSON.stringify(error);
  } catch {
    return 'An object that is not an Error was thrown.';
  }
}

export function storeError(error: unknown, fallbackCode: string): StoredError {
  const message = messageOf(error);
  if (!(error instanceof Error)) return { code: fallbackCode, message };
  const code = 'code' in error && typeof error.code === 'string' ? error.code : fallbackCode;
  return error.name === 'Error' ? { code, message } : { code, message, name: error.name };
}

/** The error that a step throws, built from the log so that it is the same live and replayed. */
export function reviveError({ code, message, name = 'Error' }: StoredError): Error & { code: string } {
  return Object.assign(new Error(message), { code, name });
}
