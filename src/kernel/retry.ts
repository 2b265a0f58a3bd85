import {
  ChildCompleted,
  ChildStarted,
  type Event,
  RequestAnswered,
  RequestClosed,
  SessionCancelled,
  TurnEnded,
  TurnResumed,
  TurnRetried,
  TurnStarted,
} from './events.js';
import { isCodeRequest } from './holds.js';
import { isOutcome, rootKey, SUBKEY } from './journal.js';
import { readEvents } from './pages.js';
import type { SessionRow, Store } from './store.js';

type ChildStart = Parameters<typeof ChildStarted>[0];

/** What it takes to reopen a turn that has ended. */
export interface RetryPlan {
  /** The events that folds pass over from now on: the ending, what it closed, and the failure that caused it. */
  voids: number[];
  /** The keys begun after that failure, which code that no longer fails need not reach. */
  exempt: string[];
  /** The children that failed the turn or were cancelled with it. They are retried too. */
  children: ChildStart[];
}

/** The call did its work, so running it again would repeat that. */
const RAN = ['not_serializable', 'hook_failed', 'guardrail'];
// A shorter message could turn up in another by chance.
const SHORTEST_QUOTE = 8;

/** The events of the session's last turn, without those that earlier retries made void. */
export async function lastTurnOf(store: Store, session: SessionRow): Promise<Event[]> {
  let turn: Event[] = [];
  for await (const events of readEvents(store, session, 0))
    for (const event of events) {
      if (TurnStarted.is(event)) turn = [];
      turn.push(event);
    }
  return withoutVoids(turn);
}

/** A stretch of log as its folds see it: as though the failures that were retried had not happened. */
export function withoutVoids<Item extends Event>(events: readonly Item[]): Item[] {
  const voids = new Set(events.flatMap((event) => (TurnRetried.is(event) ? event.data.voids : [])));
  return events.filter(({ seq }) => !voids.has(seq));
}

/** `inheritedSeq` is the last event that a fork shares with its parent. */
export function planRetry(turn: readonly Event[], replays: boolean, inheritedSeq: number): RetryPlan {
  const end = turn.findLastIndex(TurnEnded.is);
  const ending = turn[end];
  const start = turn.slice(0, end).findLastIndex((event) => !isClosing(event)) + 1;
  const body = turn.slice(0, start);
  const closings = turn.slice(start, end).filter((event) => !TurnResumed.is(event));
  const { error, cause } = ending && TurnEnded.is(ending) ? ending.data : {};
  const failures = error ? fatalFailures(body, [error.message].concat(cause ?? []), replays) : [];
  const voids = new Set([...closings, ...turn.slice(end).filter(isEnding)]);

  const refusals = body.filter((event) => isCodeRequest(event.data.key) && event.data.decision === 'deny');
  // A request is asked anew, and a model call starts at its first attempt. A step that was cut off stays so, and in doubt.
  const afresh = closings.filter((event) => RequestClosed.is(event) || event.type === 'model.failed');
  const forgotten = new Set(
    [...afresh, ...refusals, ...failures.filter(isNoChild)].map(({ data }) => String(data.key)),
  );
  for (const event of body) {
    const { key } = event.data;
    if (typeof key === 'string' && (forgotten.has(key) || belongsTo(forgotten, key, body))) voids.add(event);
  }

  for (const event of failures) voids.add(event);
  const reported = new Set(
    body.flatMap((event) => (ChildCompleted.is(event) && !voids.has(event) ? event.data.key : [])),
  );
  const children = new Map<string, ChildStart>();
  for (const event of body) {
    if (!ChildStarted.is(event) || event.data.detached || reported.has(event.data.key)) continue;
    // That child belongs to the fork's parent, so the fork starts one of its own.
    if (event.seq <= inheritedSeq) voids.add(event);
    else children.set(event.data.key, event.data);
  }

  const failedAt = Math.min(...failures.map(({ seq }) => seq));
  const before = new Set(body.flatMap(({ seq, data }) => (seq <= failedAt ? rootKey(String(data.key)) : [])));
  const later = body.flatMap(({ data }) => (typeof data.key === 'string' ? rootKey(data.key) : []));
  return {
    voids: [...voids].map(({ seq }) => seq).sort((a, b) => a - b),
    exempt: [...new Set(later.filter((key) => key !== '' && !before.has(key)))],
    children: [...children.values()],
  };
}

/** A call's backoffs and doubts go with it. Its approval stays, since the same call is to run. */
function belongsTo(forgotten: ReadonlySet<string>, key: string, body: readonly Event[]): boolean {
  const owner = key.slice(0, Math.max(0, key.lastIndexOf(SUBKEY)));
  if (owner === '' || !(forgotten.has(owner) || forgotten.has(rootKey(key)))) return false;
  const approves = (event: Event): boolean =>
    RequestAnswered.is(event) && event.data.key === key && event.data.decision === 'approve';
  return !(key.endsWith(`${SUBKEY}approval`) && body.some(approves));
}

/**
 * The failure that ended the turn, and those of calls that ran beside it. A failure that the code went on from is left
 * alone: a call that now succeeded would add its effect to whatever was done in its place.
 */
function fatalFailures(body: readonly Event[], messages: readonly string[], replays: boolean): Event[] {
  // A harness that does not replay has shown a tool's error to its model, and is done with it.
  const failures = body.filter((event) => isClearable(event) && (replays || event.type === 'model.failed'));
  const acts = body.filter(actsOnOutcomes);
  const lastActed = acts.at(-1)?.seq ?? 0;
  const quoted = failures.findLast(({ data }) => {
    const own = String(Object(data.error).message);
    return messages.some((message) => own === message || (own.length >= SHORTEST_QUOTE && message.includes(own)));
  });
  const fatal = quoted ?? failures.findLast(({ seq }) => seq > lastActed);
  if (!fatal) return [];
  const beganAt = (failure: Event): number => body.find(({ data }) => data.key === failure.data.key)?.seq ?? 0;
  const ranBeside = (other: Event): boolean => other.seq > beganAt(fatal) && beganAt(other) < fatal.seq;
  const unhandled = (other: Event): boolean => {
    const item = otherItemOf(String(other.data.key), String(fatal.data.key));
    if (item === undefined) return other.seq > lastActed && ranBeside(other);
    // What the map's other items went on to do does not follow from this failure.
    return !acts.some(({ seq, data }) => seq > other.seq && String(data.key).startsWith(item));
  };
  return failures.filter((other) => other === fatal || unhandled(other));
}

/** If the two keys belong to different items of one map, what the keys of the first one's item start with. */
function otherItemOf(key: string, otherKey: string): string | undefined {
  const [own, other] = [key.split('/'), otherKey.split('/')];
  const at = own.findIndex((part, index) => part !== other[index]);
  const isItem = (parts: string[]): boolean => at > 0 && at < parts.length - 1 && /^\d+$/.test(parts[at] ?? '');
  return isItem(own) && isItem(other) ? `${own.slice(0, at + 1).join('/')}/` : undefined;
}

function isClearable(event: Event): boolean {
  const { type, data } = event;
  if (!isOutcome(type, data) || data.error === undefined) return false;
  if (type === 'model.failed' || type === 'recheck.completed') return true;
  if (ChildCompleted.is(event)) return event.data.status === 'failed';
  return !String(data.key).includes(SUBKEY) && !RAN.includes(Object(data.error).code);
}

function actsOnOutcomes({ type, data }: Event): boolean {
  if (type === 'request.opened') return data.kind === 'approval' || data.kind === 'question';
  // Another attempt at the same call follows from nothing that the code was told.
  if (!type.endsWith('.started') || Number(data.attempt) > 1) return false;
  return type === 'model.started' || type === 'child.started' || (data.effect !== undefined && data.effect !== 'read');
}

/** What the end of a turn writes for all that is still open. */
function isClosing(event: Event): boolean {
  if (TurnResumed.is(event)) return true;
  if (RequestClosed.is(event)) return event.data.key !== undefined;
  return isNoChild(event) && isOutcome(event.type, event.data) && Object(event.data.error).code === 'interrupted';
}

function isEnding(event: Event): boolean {
  return TurnEnded.is(event) || SessionCancelled.is(event);
}

function isNoChild(event: Event): boolean {
  return !ChildCompleted.is(event);
}
