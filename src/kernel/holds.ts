import { backoffMs, never } from './clock.js';
import { holderOf, marksOf } from './effects.js';
import type { Environment } from './environment.js';
import { isPassing, isStoreAway, messageOf } from './errors.js';
import {
  type Ending,
  type Event,
  type HoldReason,
  RequestClosed,
  RequestOpened,
  SessionFreed,
  SessionHeld,
  WaitCompleted,
  WaitStarted,
} from './events.js';
import { digest } from './ids.js';
import { type Entry, rootKey, SUBKEY } from './journal.js';
import { scrubText } from './keys.js';
import type { Lease } from './lease.js';
import type { Mismatch } from './replay.js';
import { requestOpened } from './request.js';
import type { Scope } from './scope.js';
import { AGENT_CAUSE, CODE_CAUSE, OUTAGE_CAUSE, type Release } from './store.js';
import type { Writer } from './writer.js';

/** Why a turn cannot go on now, or not on this worker. */
export interface Hold {
  reason: HoldReason;
  message: string;
  /** The same for all sessions that wait for the same thing. */
  cause: string;
  /** For an outage: it is looked at again no sooner than `from`, and no later than `until`. */
  look?: { from: number; until: number };
}

const HOUR_MS = 3_600_000;
const FIRST_PROBE_MS = 1000;
const LONGEST_PROBE_MS = 30_000;
// Workers of both versions may be up at once, so a session is offered again even if none starts or stops.
const FIRST_REPLAY_MS = 5000;
const LONGEST_REPLAY_MS = 300_000;
const CODE_REQUEST = `${SUBKEY}code`;

export function outageCause(service: string): string {
  return OUTAGE_CAUSE + digest(service).slice(0, 16);
}

export function probeBackoffMs(clock: Environment['clock'], downForMs: number): number {
  return backoffMs(clock, 1, Math.max(FIRST_PROBE_MS, downForMs / 2), LONGEST_PROBE_MS);
}

/** Releases the session once the turn's other strands are idle. On its next worker the turn runs again. */
export async function hold(scope: Scope, held: Hold): Promise<never> {
  await scope.strands.wait(`${SUBKEY}hold:${held.cause}`, { on: 'hold', hold: held });
  return never();
}

/** As `hold`, logged as a sleep under `key` that ends whenever the session is next looked at. */
export async function holdOnce(scope: Scope, key: string, held: Hold): Promise<void> {
  const entry = scope.entry(key);
  if (entry?.outcome) await scope.strands.deliver(entry.outcome);
  else if (entry) await scope.finish(WaitCompleted({ key, timedOut: true }));
  else if (scope.append(WaitStarted({ key, until: held.look?.from }))) await hold(scope, held);
  else await never();
}

/** Holds the session if a harness threw an error that waiting may mend. Throws it again once the time is up. */
export function waitOut(scope: Scope, error: unknown): Promise<never> {
  const { environment, lease, writer } = scope;
  const storeAway = isStoreAway(error);
  if (scope.passive || !(storeAway || isPassing(error))) throw error;
  // A call that a person approved may be at stake, so these are held even where an outage would fail a turn.
  const always = storeAway || scope.woken || lease.session.settings.own.afterApproval === true;
  const limitMs = environment.outageMs || (always ? HOUR_MS : 0);
  const { held } = writer.journal;
  const now = lease.now();
  // Not by its cause, which changes with the wording of the failure.
  const since = held?.reason === 'unavailable' ? held.since : now;
  if (now >= since + limitMs) throw error;
  const message = messageOf(error);
  const look = { from: now + probeBackoffMs(environment.clock, now - since), until: since + limitMs };
  return hold(scope, { reason: 'unavailable', message, cause: outageCause(message), look });
}

/** Logs that the session is no longer held. */
export function lift(writer: Writer<unknown>): void {
  const { held, entries } = writer.journal;
  if (!held) return;
  for (const [key, id] of openRequests(entries, isCodeRequest))
    writer.append(RequestClosed({ key, id, reason: 'The code and the log agree again.' }));
  writer.append(SessionFreed({ reason: held.reason }));
}

/**
 * Closes the requests that code which a person has approved no longer makes, so that no one answers them in vain. The
 * calls that it no longer makes are put in doubt, since no strand will settle them and others may wait for their keys.
 */
export function closeLeftOut({ writer, strands, lease }: Scope): void {
  const { open, entries, turn } = writer.journal;
  if (!open?.exempt?.length) return;
  const awaited = new Set(strands.awaited().map(rootKey));
  const leftOut = new Set(open.exempt.filter((key) => !awaited.has(key)));
  for (const [key, id] of openRequests(entries, (each) => leftOut.has(rootKey(each))))
    writer.append(RequestClosed({ key, id, reason: 'The code no longer asks this.' }));
  for (const key of leftOut) {
    const entry = entries.get(key);
    const marks = entry?.outcome ? undefined : marksOf(entry);
    if (marks) writer.changeEffect({ op: 'end', holder: holderOf(lease.uid, turn, key), ...marks, fate: 'unknown' });
  }
}

/** A call that succeeds shows that the outage is over. */
export function endsOutage({ type, data }: Event): boolean {
  return /^(model|tool|step|call|send)\.completed$/.test(type) && data.error === undefined;
}

/** Logs a hold unless the log shows it already, and gives the way to release the session. */
export function logHold(
  environment: Environment,
  lease: Lease,
  writer: Writer<unknown>,
  { reason, message, cause, look }: Hold,
): Pick<Release, 'status' | 'wakeAt' | 'held'> {
  const { journal } = writer;
  if (journal.held && journal.held.reason !== reason) lift(writer);
  const reworded = reason !== 'unavailable' && journal.held?.message !== scrubText(environment, message);
  if (reworded || journal.held?.cause !== scrubText(environment, cause))
    writer.append(SessionHeld({ reason, message, cause }));
  const now = lease.now();
  // It stays due, and only a worker that may run the agent claims it.
  if (cause.startsWith(AGENT_CAUSE)) return { status: 'running', wakeAt: now, held: { cause } };
  if (look) return { status: 'waiting', wakeAt: null, held: { cause, look } };
  const heldMs = now - (journal.held?.since ?? now);
  const wakeAt = now + Math.min(Math.max(heldMs, FIRST_REPLAY_MS), LONGEST_REPLAY_MS);
  return { status: 'waiting', wakeAt, held: { cause } };
}

/** Puts a mismatch to a person, unless the same one is open already. */
export function askAboutCode(environment: Environment, lease: Lease, writer: Writer<unknown>, found: Mismatch): Hold {
  const { entries, requests, held } = writer.journal;
  const { message, keys } = found;
  const open = openRequests(entries, isCodeRequest);
  if (open.length === 0 || held?.message !== scrubText(environment, message)) {
    for (const [key, id] of open) writer.append(RequestClosed({ key, id, reason: 'The code changed again.' }));
    const question = { kind: 'code_changed', args: { keys }, message } as const;
    writer.append(requestOpened(environment, lease, writer.journal, `${CODE_REQUEST}${requests + 1}`, question));
  }
  return { reason: 'code_changed', message, cause: CODE_CAUSE };
}

export function isCodeRequest(key: unknown): boolean {
  return typeof key === 'string' && key.startsWith(CODE_REQUEST);
}

/** How the turn ends if a person has refused the new code. */
export function refusedCode({ open, entries }: Writer<unknown>['journal']): Ending | undefined {
  if (open?.refusal === undefined) return undefined;
  const undoable = [...entries.values()].some(({ intent }) => intent?.data.compensates);
  const message = `${open.refusal}${undoable ? ' Without code that agrees, its steps could not be undone.' : ''}`;
  return { status: 'failed', stopReason: 'error', ...open.compensating, error: { code: 'code_changed', message } };
}

function openRequests(
  entries: ReadonlyMap<string, Entry>,
  chosen: (key: string) => boolean,
): [key: string, id: string][] {
  return [...entries].flatMap(([key, { intent, outcome }]): [string, string][] =>
    chosen(key) && !outcome && intent && RequestOpened.is(intent) ? [[key, intent.data.id]] : [],
  );
}
