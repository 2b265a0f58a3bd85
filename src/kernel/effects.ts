// What a commit does to `once` keys and to budgets of units. The store decides about each change, in order.
import type { Fields, Spends } from './events.js';
import { digest } from './ids.js';
import { type Entry, type Journal, rootKey } from './journal.js';
import type { Json } from './json.js';

/** What a call must reserve before its intent, and then carries in it. */
export type Marks = { once?: string; spends?: Spends };

/** The call that has a key. */
export interface Taker {
  sessionId: string;
  turn: number;
  key: string;
  tool: string;
  args: Json;
  user?: string;
}

/** One reservation of one call. A call that is retried after its turn has ended makes another, with a new `stamp`. */
export type Ticket = { holder: string; stamp: string };

/**
 * Reserves a call's key and its units, or neither. With `peek` it only says what stands in the way, other than a cap.
 * `begun` says that the log has the call's earlier attempts, so the turn itself has dealt with any doubt about them.
 */
export type Take = Marks & { op: 'take'; holder: string; call: Taker; peek?: boolean; begun?: boolean };

/** `unknown` keeps the key and counts the units as spent. `undone` frees the key of a call that was done. */
export type Fate = 'done' | 'failed' | 'unknown' | 'undone';

export type End = Marks & {
  op: 'end';
  holder: string;
  fate: Fate;
  /** What later calls with the key are given. */
  outcome?: Fields;
  /** Set when it is another call's request that settles this one, which counts only while nothing else has. */
  stamp?: string;
  /** With this, a call that is done is recorded even if its reservation is gone. */
  call?: Taker;
  /** The outcome came when no attempt waited for it, so another attempt may yet end. */
  late?: boolean;
};

export type EffectChange =
  | Take
  | End
  // A person has been asked whether the call took effect.
  | { op: 'doubt'; holder: string; once: string }
  // A call that is done is being undone, so its result is no longer one to reuse.
  | { op: 'undoing'; holder: string; once: string }
  // Ends the session's reservations, other than those of these calls, which are under way.
  | { op: 'sweep'; begun: string[] };

/** The call that has the key is `running`, in `doubt` in its own turn, or an `orphan`: in doubt, and no turn will settle it. */
export type KeyState = 'running' | 'doubt' | 'orphan' | 'done';

/** `cause` names what a session waits for, so that it is woken when that changes. */
export type Verdict = { holder: string } & (
  | { is: 'granted' | 'again' }
  | { is: 'missing'; budget: string }
  | { is: KeyState; cause: string; first: Taker; spent?: Spends; ticket: Ticket; outcome?: Fields }
  // `contended`: there would be room but for calls that are under way or in doubt.
  | { is: 'contended' | 'exhausted'; cause: string; cap: Cap }
);

export type Cap = { budget: string; cap: number; spent: number; reserved: number; needed: number; resetsAt?: number };

/** Who answers a request that no one else did in time. */
export const EXPIRY = 'expiry';

/** Names a call, among all of a store's. */
export function holderOf(uid: string, turn: number, key: string): string {
  return digest(uid, turn, rootKey(key));
}

/** The marks in a step's latest intent, if it has any. */
export function marksOf(entry: Entry | undefined): Marks | undefined {
  const { once, spends }: Marks = entry?.intent?.data ?? {};
  return once === undefined && spends === undefined ? undefined : { once, spends };
}

/** A call's key and units, in words for people. Null if it has neither. */
export function marksText({ once, spends }: Fields): string | null {
  const sentences = [once !== undefined && `Its key is "${once}".`, spends && `It spends ${JSON.stringify(spends)}.`];
  return sentences.filter(Boolean).join(' ') || null;
}

/** The calls of the open turn that have begun under a reservation and have no outcome, or are being undone. */
export function begunCalls(uid: string, { entries, turn }: Journal): string[] {
  return [...entries].flatMap(([key, entry]) =>
    !entry.outcome && (marksOf(entry) || entry.intent?.data.undoes) ? holderOf(uid, turn, key) : [],
  );
}
