import {
  ChildStarted,
  type Ending,
  type Event,
  type Fields,
  type ReplyTo,
  RequestOpened,
  SessionCancelled,
  SessionForked,
  TurnEnded,
  TurnResumed,
  TurnStarted,
  type Usage,
} from './events.js';
import { isRecord, type Json } from './json.js';

/**
 * One keyed step of the current turn. `KIND.started` (or `.opened`) begins an attempt, `.failed` ends the attempt, and
 * `.completed` (or `.answered`, `.closed`, or a `final` failure) ends the step.
 */
export interface Entry {
  kind: string;
  /** The event that began the latest attempt. */
  intent?: Event;
  attempts: number;
  /** The latest attempt has no recorded end. After a resume, that means it was cut. */
  running: boolean;
  failures: Event[];
  outcome?: Event;
}

export interface OpenTurn {
  input: Json;
  replyTo?: ReplyTo;
  usage: Usage;
  /** Time spent on a worker up to `lastTime`, so not parked and not crashed. */
  runningMs: number;
  lastTime: number;
}

/** The kernel's own fold of a log. */
export interface Journal {
  turn: number;
  open?: OpenTurn;
  ending?: Ending;
  usage: Usage;
  entries: Map<string, Entry>;
  /** How many requests the session has opened. */
  requests: number;
  /** Children that outlive their turn and have yet to report, by `uid`. */
  detached: Set<string>;
  /** Values that outlast turns and follow forks. An outcome's `memo` field sets them. */
  memo: Fields;
}

/** Joins a step's key to the keys of the waits that belong to it, as in `c3.0#approval`. */
export const SUBKEY = '#';

export function noUsage(): Usage {
  return { steps: 0, inputTokens: 0, outputTokens: 0, usd: 0 };
}

export function emptyJournal(): Journal {
  return {
    turn: 0,
    open: undefined,
    ending: undefined,
    usage: noUsage(),
    entries: new Map(),
    requests: 0,
    detached: new Set(),
    memo: {},
  };
}

export function addUsage(total: Usage, more: unknown): Usage {
  if (!isRecord(more)) return total;
  return {
    steps: total.steps + amount(more.steps),
    inputTokens: total.inputTokens + amount(more.inputTokens),
    outputTokens: total.outputTokens + amount(more.outputTokens),
    // Rounding to a billionth of a dollar keeps sums free of binary noise.
    usd: Math.round((total.usd + amount(more.usd)) * 1e9) / 1e9,
  };
}

function amount(value: unknown): number {
  return typeof value === 'number' && Number.isFinite(value) ? value : 0;
}

export function isOutcome(type: string, data: Fields): boolean {
  if (typeof data.key !== 'string') return false;
  if (type.endsWith('.failed')) return data.final === true;
  return type.endsWith('.completed') || type.endsWith('.answered') || type.endsWith('.closed');
}

/** `replays` keeps finished steps until the turn ends. A harness that never replays has no use for them. */
export function applyToJournal(journal: Journal, event: Event, replays: boolean): void {
  const { open } = journal;
  const { key, usage } = event.data;
  if (usage) journal.usage = addUsage(journal.usage, usage);
  if (open) {
    if (usage) open.usage = addUsage(open.usage, usage);
    if (!TurnResumed.is(event)) open.runningMs += event.time - open.lastTime;
    open.lastTime = event.time;
  }
  if (typeof key === 'string') {
    applyToEntry(journal, key, event, replays);
  } else if (TurnStarted.is(event)) {
    const { turn, input, replyTo, child } = event.data;
    journal.turn = turn;
    journal.open = { input, replyTo, usage: noUsage(), runningMs: 0, lastTime: event.time };
    journal.ending = undefined;
    if (child) journal.detached.delete(child);
  } else if (TurnEnded.is(event)) {
    const { turn: _turn, ...ending } = event.data;
    journal.open = undefined;
    journal.ending = ending;
    journal.entries.clear();
  } else if (SessionCancelled.is(event)) {
    journal.ending = { status: 'cancelled', stopReason: 'cancelled' };
    journal.detached.clear();
  } else if (SessionForked.is(event)) {
    leaveParent(journal);
  }
}

function applyToEntry(journal: Journal, key: string, event: Event, replays: boolean): void {
  const { type } = event;
  const begins = type.endsWith('.started') || type.endsWith('.opened');
  const ends = !begins && isOutcome(type, event.data);
  if (!begins && !ends && !type.endsWith('.failed')) return;

  let entry = journal.entries.get(key);
  if (!entry) {
    entry = { kind: type.slice(0, type.lastIndexOf('.')), attempts: 0, running: false, failures: [] };
    journal.entries.set(key, entry);
  }
  entry.running = begins;
  if (begins) {
    entry.intent = event;
    entry.attempts += 1;
  } else if (ends) entry.outcome = event;
  else entry.failures.push(event);

  if (ends && isRecord(event.data.memo)) journal.memo = { ...journal.memo, ...event.data.memo };
  if (RequestOpened.is(event)) journal.requests += 1;
  else if (ChildStarted.is(event) && event.data.detached) {
    journal.detached.add(event.data.uid);
    entry.running = false;
    entry.outcome = event;
  }
  if (entry.outcome && !replays && !key.includes(SUBKEY)) forget(journal, key);
}

function forget({ entries }: Journal, key: string): void {
  entries.delete(key);
  if (entries.size === 0) return;
  for (const other of entries.keys()) if (other.startsWith(key + SUBKEY)) entries.delete(other);
}

/** A fork copies history, not the world: what was unfinished starts afresh, and no permission carries over. */
function leaveParent(journal: Journal): void {
  for (const [key, { intent, outcome }] of journal.entries) {
    const permission = intent !== undefined && RequestOpened.is(intent) && intent.data.kind !== 'question';
    if (!outcome || permission) journal.entries.delete(key);
  }
  journal.detached.clear();
  if (journal.open) journal.open.replyTo = undefined;
}
