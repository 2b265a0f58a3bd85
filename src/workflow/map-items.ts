import { digest } from '../kernel/ids.js';
import { SUBKEY } from '../kernel/journal.js';
import { canonical, toJson } from '../kernel/json.js';
import type { Turn } from '../kernel/turn.js';
import { MapListed } from './events.js';

const MARK_LENGTH = 10;

/** How often this run of the turn has used each key for a map. Maps may share one if their steps' keys differ. */
const uses = new WeakMap<Turn, Map<string, number>>();

/**
 * An item's steps are found by its position, so one that has moved would run again. If one has, this disagrees with the
 * log and is false. `keys` is the map's key, and then those that it had in earlier code.
 */
export function checkItems(turn: Turn, keys: readonly string[], items: readonly unknown[]): boolean {
  const { replay } = turn.parts;
  const [map = ''] = keys;
  const counts = uses.get(turn) ?? new Map<string, number>();
  const use = (counts.get(map) ?? 0) + 1;
  uses.set(turn, counts.set(map, use));
  const recordKeys = keys.map((key) => replay.keys.storedAs(`${SUBKEY}map${use}:${key}`));
  const listed = recordKeys.map((key) => turn.entry(key)?.outcome).find((event) => event !== undefined);
  const marks = items.map((item) => markOf(turn, item));
  const record = (key: string): void => turn.record(MapListed({ key, map, marks }));

  if (!listed || !MapListed.is(listed)) {
    // Release 0.1.0 kept no marks, and today's items need not be those with which it began.
    if (items.length > 0 && !keys.some((key) => replay.hasRecordsUnder(key))) record(recordKeys[0] ?? '');
    return true;
  }
  const { key, marks: recorded } = listed.data;
  const [before, today] = [new Set(recorded), new Set(marks)];
  const sameLength = marks.length === recorded.length;
  // Items that have all changed in place have a new shape, or hold something like the time.
  if (sameLength && (marks.every((mark, at) => mark === recorded[at]) || !marks.some((mark) => before.has(mark))))
    return true;
  const moved = marks.findIndex(
    (mark, at) =>
      at < recorded.length &&
      mark !== recorded[at] &&
      (!sameLength || before.has(mark) || today.has(recorded[at] ?? '')) &&
      keys.some((each) => replay.hasRecordsUnder(`${each}/${at}`)),
  );
  if (moved < 0 || replay.isExempt(key)) {
    record(key);
    return true;
  }
  const message = `This code gives the map "${map}" another item at position ${moved} than the one that began there, so an item's steps could run twice.`;
  replay.disagree({ message, keys: [key] });
  return false;
}

function markOf(turn: Turn, item: unknown): string {
  try {
    return digest(turn.parts.scrub(canonical(toJson(item)))).slice(0, MARK_LENGTH);
  } catch {
    return '';
  }
}
