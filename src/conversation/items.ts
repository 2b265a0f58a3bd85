// What a conversation is made of. An item is one object for its whole life, which the fold updates in place.
import type { StoredError } from '../kernel/errors.js';
import type { Request } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { EventData } from './known-event.js';
import type { Purpose } from './purpose.js';

/** A message that started a turn, or that steered one. */
export interface Input {
  value: Json;
  by?: string;
  steered: boolean;
}

/** One attempt at a model call. */
export interface ReplyItem {
  key: string;
  attempt: number;
  model?: string;
  /** `speaksToUser` says from this whether the text is meant for the user. */
  purpose?: Purpose;
  /** It is `unfinished` if its turn ended first. */
  status: 'streaming' | 'completed' | 'failed' | 'unfinished';
  /** What has come so far, and at last the whole text. The text of a failed attempt does not count, so it is empty. */
  text: string;
  /** The calls that it asks for, in order. One that a retry of the turn takes up again is replaced by its new run. */
  calls: CallItem[];
}

/** A call of a tool, or a step of a workflow or a harness, with all of its attempts. */
export interface CallItem {
  key: string;
  kind: 'tool' | 'step';
  /** The name that the model asked for, or the step's. */
  tool: string;
  /** The name in the call's own events, which differs from `tool` if the model's spelling was put right. */
  ranAs: string;
  /** As the model wrote them until the call starts, and then as they ran. */
  args?: unknown;
  /** A person changed the arguments. */
  edited: boolean;
  /** It is `waiting` before its first attempt, `retrying` after one that threw, and `cut` after one that was cut off. */
  status: 'waiting' | 'running' | 'retrying' | 'cut' | 'completed' | 'unfinished';
  /** When its latest attempt began. */
  startedAt?: number;
  /** Set once it is `completed`, with a `result` or an `error`. */
  outcome?: EventData['step.completed'];
  /** A retry of the turn has made the outcome's error void. */
  voided?: boolean;
}

/** What one event did to the conversation. `request` is undefined if it was opened before the first event that was read. */
export type Change =
  | { kind: 'input'; input: Input }
  | { kind: 'reply_started'; reply: ReplyItem }
  | { kind: 'reply_grew'; reply: ReplyItem; text: string }
  /** The fold does not keep drafts, since the completion has all that they hold. */
  | { kind: 'reply_drafted'; reply: ReplyItem; draft: EventData['model.draft'] }
  | { kind: 'reply_completed'; reply: ReplyItem; completion: EventData['model.completed'] }
  | { kind: 'reply_failed'; reply: ReplyItem; failure: EventData['model.failed'] }
  | { kind: 'call_started'; call: CallItem }
  | { kind: 'call_failed'; call: CallItem; failure: { error: StoredError; settledBy?: string } }
  /** `ms` is how long the last attempt took, if the outcome is that attempt's own end. */
  | { kind: 'call_completed'; call: CallItem; outcome: EventData['step.completed']; ms?: number }
  /** `key` starts with that of the call which asks. A child's request has none. */
  | { kind: 'request_opened'; request: Request; key?: string }
  | { kind: 'request_answered'; request?: Request; answer: EventData['request.answered'] }
  | { kind: 'request_closed'; request?: Request; id: string }
  | { kind: 'turn_ended'; ending: EventData['turn.ended'] };
