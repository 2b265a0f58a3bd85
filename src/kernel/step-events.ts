import type { StoredError } from './errors.js';
import type { Fields, Late, StepKind } from './events.js';
import type { Json } from './json.js';
import type { Effect } from './step.js';

/** `tool` names the step for people, where its key does not. */
type Labels = { key: string; tool?: string };

type Intent = Labels & { effect: Effect; attempt: number; args?: Json };

/** The attempt was cut off, or, with `retryInMs`, it threw and another follows. */
type Failure = Labels & { attempt: number; error: StoredError; retryInMs?: number; settledBy?: string; memo?: Fields };

type Outcome = Labels & {
  result?: Json;
  error?: StoredError;
  /** Who or what supplied the outcome, if the call itself did not. */
  settledBy?: string;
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
