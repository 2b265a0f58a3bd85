import type { StoredError } from './errors.js';
import type { Fields, Late, Spends, StepKind } from './events.js';
import type { Json } from './json.js';
import type { Effect } from './step.js';

/** `tool` names the step for people, where its key does not. `once` and `spends` are what it has reserved. */
type Labels = { key: string; tool?: string; once?: string; spends?: Spends };

type Intent = Labels & { effect: Effect; attempt: number; args?: Json };

/** The attempt was cut off, or, with `retryInMs`, it threw and another follows. */
type Failure = Labels & { attempt: number; error: StoredError; retryInMs?: number; settledBy?: string; memo?: Fields };

/**
 * The call did not run, since one in session `sessionId` had its `once` key. `differs` says that the arguments of that one
 * were not the same. If it was another user's, only the key is given.
 */
export type Reused = { key: string; sessionId?: string; differs?: boolean };

type Outcome = Labels & {
  result?: Json;
  error?: StoredError;
  /** Who or what supplied the outcome, if the call itself did not. */
  settledBy?: string;
  reused?: Reused;
  /** What a model is told besides the result, or in place of one. */
  note?: string;
  /** On a call with `once` or `spends`, where `error` would mislead about it, as when a hook failed after the call ran. */
  tookEffect?: boolean;
  /** Set if the outcome came by mail, after its attempt was cut off. */
  attempt?: number;
  /** Values that outlast the turn. */
  memo?: Fields;
};

/** The four events of each kind of step, with the fields that this kind adds to its intent and to its outcome. */
export type StepEvents<Kind extends StepKind, OwnIntent = unknown, OwnOutcome = unknown> = Record<
  `${Kind}.started`,
  Intent & OwnIntent
> &
  Record<`${Kind}.failed`, Failure> &
  Record<`${Kind}.completed`, Outcome & OwnOutcome> &
  Record<`${Kind}.late`, Late<Outcome & OwnOutcome> & { retryInMs?: number }>;

/** `to` is the recipient's id, and `at` the time of delivery if that is later. */
export type SendEvents = StepEvents<'send', { to: string; at?: number }>;
