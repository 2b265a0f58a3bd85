import type { Clock } from './clock.js';
import type { Event, Fields, RequestExpiry, RequestKind } from './events.js';
import type { Entry } from './journal.js';
import type { Mail, Send, SessionRow, Store } from './store.js';

/** Gives the mail, if any, to send in the commit that logs an event. `memo` is what the session's steps have stored. */
export type Relay = (event: Event, session: SessionRow, memo: Readonly<Fields>) => Send[] | undefined;

export const ONCE_MS = 365 * 24 * 3_600_000;

/** What a worker lends to the sessions that it runs. */
export interface Environment {
  store: Store;
  clock: Clock;
  leaseMs: number;
  maxDepth: number;
  maxUnread: number;
  /** How long a failure that may pass holds a session before it fails the turn. */
  outageMs?: number;
  /** How long a `once` key lasts. By default `ONCE_MS`. */
  onceMs?: number;
  /** Removes secrets from JSON text before it is stored. */
  scrub?(json: string): string;
  /**
   * For kinds of step that cost something even when they are cut off: what to add to the `failed` event of a cut
   * attempt. Undefined for other kinds.
   */
  cutAttempt?(entry: Entry): Fields | undefined;
  relays: readonly Relay[];
  /** The expiry of a request that has none of its own. */
  expiry?(kind: RequestKind): RequestExpiry | undefined;
  /** Hears of errors that have no caller to go to. */
  onError(error: unknown, session?: SessionRow): void;
}

/** For mail that goes straight to an inbox. What is derived from a logged event is clean already. */
export function scrubbed({ scrub }: Environment, mail: Mail): Mail {
  return scrub ? { ...mail, body: JSON.parse(scrub(JSON.stringify(mail.body))) } : mail;
}
