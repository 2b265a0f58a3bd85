import { PerdureError } from './errors.js';
import { isRecord } from './json.js';

/** A length of time. Its parts add up. */
export interface Duration {
  ms?: number;
  seconds?: number;
  minutes?: number;
  hours?: number;
  days?: number;
}

const UNIT_MS = new Map([
  ['ms', 1],
  ['seconds', 1000],
  ['minutes', 60_000],
  ['hours', 3_600_000],
  ['days', 86_400_000],
]);
// A thousand years: past this, a time is no longer a safe whole number in every store.
const LONGEST_MS = 3.2e13;

export function toMs(duration: Duration): number {
  const parts = isRecord(duration) ? Object.entries(duration).filter(([, count]) => count !== undefined) : [];
  const ms = parts.reduce(
    (sum, [unit, count]) => sum + (typeof count === 'number' ? count : Number.NaN) * (UNIT_MS.get(unit) ?? Number.NaN),
    0,
  );
  if (parts.length > 0 && ms >= 0 && ms <= LONGEST_MS) return Math.ceil(ms);
  throw new PerdureError(
    'invalid_input',
    `${JSON.stringify(duration)} is not a length of time. Write it as { seconds: 90 }, or in ms, minutes, hours or days.`,
  );
}
