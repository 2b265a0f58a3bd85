import type { Spends } from '../../kernel/events.js';
import type { PageOptions } from '../sessions/api.js';

/** A `once` key, with the call that took it. */
export interface OnceKey {
  key: string;
  state: 'running' | 'in_doubt' | 'done';
  /** The session may have been removed since. */
  sessionId: string;
  turn: number;
  /** The call's `key` in that turn's events. */
  call: string;
  tool: string;
  args: unknown;
  user: string | null;
  spends: Spends;
  takenAt: number;
  /** Null unless it is done. */
  expiresAt: number | null;
}

export interface OnceListOptions extends PageOptions {
  /** Only the keys that are not done. */
  open?: boolean;
}
