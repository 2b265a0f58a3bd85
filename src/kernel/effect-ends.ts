import { type End, EXPIRY, type Fate, holderOf, type Marks, marksOf, type Taker } from './effects.js';
import type { Event, Fields } from './events.js';
import { type Entry, type Journal, rootKey } from './journal.js';
import type { Json } from './json.js';
import { userOf } from './served.js';
import type { NewSession } from './store.js';

const LATE = ['tool.late', 'step.late', 'call.late'];

/**
 * The end of a reservation that an event brings about, if any. It follows from the log alone, so it commits with the
 * outcome however that comes: from the call, a person, the inbox or the turn's end. Call it before the event is folded.
 */
export function endOfEffect(session: NewSession, { entries, turn }: Journal, { type, data }: Event): End | undefined {
  if (LATE.includes(type)) return lateEnd(session, data);
  if (typeof data.key !== 'string' || !type.endsWith('.completed')) return undefined;
  // The end of a turn closes an undoing without saying what it undoes.
  const undoes = data.undoes ?? entries.get(data.key)?.intent?.data.undoes;
  const key = typeof undoes === 'string' ? undoes : data.key;
  const entry = entries.get(key);
  const marks = marksOf(entry);
  if (!entry || !marks) return undefined;
  const holder = holderOf(session.uid, turn, key);
  if (key !== data.key) return { op: 'end', holder, once: marks.once, fate: data.error ? 'done' : 'undone' };
  if (data.reused) return undefined;
  const call = takerOf(session, turn, entry.intent?.data ?? {});
  return {
    op: 'end',
    holder,
    once: marks.once,
    spends: marks.spends,
    fate: fateOf(entry, data),
    outcome: kept(data),
    call,
  };
}

/** The call of this intent, as its key shows it. */
export function takerOf(session: NewSession, turn: number, { key, tool, args = null }: Fields): Taker {
  const user = userOf(session);
  return { sessionId: session.id, turn, key: rootKey(String(key)), tool: String(tool), args: args as Json, user };
}

/** A late failure settles nothing, since it speaks for one attempt alone. */
function lateEnd(session: NewSession, data: Fields): End | undefined {
  if (!tookEffect(data) || data.undoes !== undefined) return undefined;
  const holder = holderOf(session.uid, Number(data.turn), String(data.step));
  const { once, spends }: Marks = data;
  const end: End = { op: 'end', holder, once, fate: 'done', outcome: kept(data), late: true };
  // A person may have said meanwhile that it failed. Without a key, nothing tells that from its having been counted.
  if (once === undefined) return end;
  return { ...end, spends, call: takerOf(session, Number(data.turn), { key: data.step, tool: data.tool }) };
}

function tookEffect({ tookEffect: known, error }: Fields): boolean {
  return typeof known === 'boolean' ? known : error === undefined || Object(error).code === 'not_serializable';
}

function fateOf({ intent, running, failures }: Entry, outcome: Fields): Fate {
  if (tookEffect(outcome)) return 'done';
  const effect = intent?.data.effect;
  if (effect === 'read') return 'failed';
  const interrupted = outcome.tookEffect === undefined && Object(outcome.error).code === 'interrupted';
  const cuts = failures.map(({ data }) => data.retryInMs === undefined);
  if (outcome.settledBy === EXPIRY || (interrupted && (running || cuts.at(-1)))) return 'unknown';
  // An unsafe call runs again only once its doubt is settled. Any other may have taken effect in an attempt that was cut.
  return effect !== 'unsafe' && cuts.includes(true) ? 'unknown' : 'failed';
}

function kept({ result, quoted, cutFromBytes, tookEffect }: Fields): Fields {
  return tookEffect === undefined ? { result, quoted, cutFromBytes } : {};
}
