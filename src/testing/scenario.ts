import type { Definition } from '../definition/definition.js';
import type { Session, SessionState, StartOptions } from '../features/sessions/api.js';
import type { Answer, Event, Request } from '../kernel/events.js';
import type { RuntimeOptions } from '../runtime/options.js';

/** Where a run's worker died. */
export interface CrashPoint {
  when: 'before' | 'after';
  /** Counts the commits of the session and its children from 1. */
  commit: number;
  /** The types of the events in that commit. */
  events: string[];
}

/** How one run ended. */
export interface ScenarioResult {
  state: SessionState;
  events: Event[];
  /** Usable until `check` returns. */
  session: Session;
  /** Undefined in a run without a crash. */
  crash: CrashPoint | undefined;
}

/** One session from start to end, with what the people around it do. */
export interface Scenario extends Pick<StartOptions, 'user' | 'metadata' | 'bind'>, Pick<RuntimeOptions, 'context'> {
  agent: Definition;
  input?: unknown;
  /** Further agents, model roles, hooks and limits, as for `createRuntime`. */
  runtime?: Omit<RuntimeOptions, 'db' | 'worker' | 'leaseMs'>;
  /** Called once for each request. One that gets no answer stays open, or expires. */
  answer?(request: Request): Answer | undefined | PromiseLike<Answer | undefined>;
  /** Called in order, one each time the session settles: to send a message or a signal, or to cancel. */
  followUps?: readonly ((session: Session) => unknown)[];
  /** Throws if the run ended wrongly. */
  check(result: ScenarioResult): unknown;
}
