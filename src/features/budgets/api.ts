import type { Usage } from '../../kernel/events.js';

export interface SpendOptions {
  /** Default `day`, from midnight UTC. */
  per?: 'hour' | 'day';
  /** How many, counting the present one. Default 14. */
  periods?: number;
}

/** The calls that one agent made to one model in the period that begins at `start`. */
export type SpendLine = Usage & { start: number; agent: string; model: string };

export interface Spend {
  /** When each period begins, oldest first. */
  starts: number[];
  lines: SpendLine[];
  /** False if only the 20,000 sessions that were active last are counted. */
  complete: boolean;
}
