import type { Ending, Event } from './events.js';
import type { Turn } from './turn.js';

/** A harness's own view of its log. The state must be plain JSON, since snapshots store it. */
export interface Fold<State> {
  /** Change it whenever the state's shape or meaning changes, so that old snapshots are ignored. */
  version: number | string;
  initial(): State;
  /** Updates `state` in place. It sees every event once, and must depend on nothing else. */
  apply(state: State, event: Event): void;
}

/** Whatever runs inside a session. */
export interface Harness<State = unknown> {
  readonly name: string;
  readonly fold?: Fold<State>;
  /**
   * By default an unfinished turn runs again from its top, with finished steps answered from the log in their order.
   * A harness that finds its place from its fold sets this to false, and finished steps are then forgotten.
   */
  readonly replays?: boolean;
  /** Whether it may ever take a signal on a topic; by default, on any. Others are dropped, or they would fill its inbox. */
  takesSignal?(topic: string): boolean;
  /** Runs one turn. It may be called again for the same turn, on any worker. If it throws, the turn fails. */
  run(turn: Turn<State>): Promise<Ending>;
}
