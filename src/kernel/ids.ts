import { hash } from 'node:crypto';
import { type Clock, systemClock } from './clock.js';

const TIME_DIGITS = 9;

/** A session's internal id, never reused. It starts with the time, so that new rows sit together in an index. */
export function mintUid(clock: Clock = systemClock): string {
  return Math.floor(clock.now()).toString(36).padStart(TIME_DIGITS, '0') + clock.token();
}

/** The same for the same parts, and safe in a URL or a header. */
export function digest(...parts: readonly (string | number)[]): string {
  return hash('sha256', JSON.stringify(parts), 'hex').slice(0, 32);
}

/** The internal id of a child. A parent that replays derives the same one, and so finds the child it already has. */
export function deriveUid(parentUid: string, turn: number, key: string): string {
  return parentUid.slice(0, TIME_DIGITS) + digest('child', parentUid, turn, key).slice(0, 16);
}

/** The link that chains an event to the one before it. */
export function chainHash(previous: string, event: { seq: number; type: string; time: number; data: string }): string {
  return hash('sha256', `${previous}\n${event.seq}\n${event.type}\n${event.time}\n${event.data}`, 'base64url').slice(
    0,
    22,
  );
}
