import type { LogPosition } from '../handles/transport.js';
import { PerdureError } from './error.js';

/** Refuses to go on from `position` in the log of a session created at another time. An older server gives no time. */
export function checkSameLog(id: string, position: LogPosition, createdAt: number | undefined): void {
  if (position.seq === 0 || position.createdAt === undefined || createdAt === undefined) return;
  if (position.createdAt === createdAt) return;
  throw new PerdureError(
    'conflict',
    `Session "${id}" was removed and its id reused, so event ${position.seq} belongs to a log that is gone. Read the new session's log from its start.`,
    { status: 409 },
  );
}
