import {
  type AppendEventRequest,
  type CreateSessionRequest,
  createEvent,
  type Event,
  getLogger,
  InMemorySessionService,
  requiresUserInput,
  type Session,
  State,
} from '@google/adk';
import type { PastTurn } from '../adapter.js';
import { copyAs, userContent } from './content.js';
import type { Credentials } from './credentials.js';
import { withoutUnsentFiles } from './failed-turn.js';

type Address = { appName: string; userId: string; sessionId: string };
type Values = Record<string, unknown>;

/** An `AgentTool` has a session of its own, under its agent's name. `state` is set in the turn that began it. */
type InnerSession = { innerSession: string; state?: Values; events: Event[] };

/** A turn keeps one list: the root's events, and then the inner sessions'. */
type Kept = (Event | InnerSession)[];

/** ADK's sessions for one turn: rebuilt from what earlier turns kept, and giving what this one adds. */
export class TurnSessions extends InMemorySessionService {
  readonly #address: Address;
  /** By app name: how many events came from earlier turns, and the first state if this turn began the session. */
  readonly #starts = new Map<string, { events: number; state?: Values }>();
  #latest = 0;
  #warned = false;

  constructor(address: Address) {
    super();
    this.#address = address;
  }

  async restore(state: Values | undefined, history: readonly PastTurn[]): Promise<void> {
    const sessions = new Map<string, Session>();
    const add = async (appName: string, events: Event[], first?: Values): Promise<void> => {
      const session = sessions.get(appName) ?? (await super.createSession({ ...this.#address, appName, state: first }));
      sessions.set(appName, session);
      for (const event of events.map(revive)) {
        this.#latest = Math.max(this.#latest, event.timestamp);
        await super.appendEvent({ session, event });
      }
      this.#starts.set(appName, { events: session.events.length });
    };
    const { appName } = this.#address;
    await add(appName, [], structuredClone(state));
    for (const turn of history)
      for (const item of this.#keptBy(turn)) {
        if ('innerSession' in item) await add(item.innerSession, item.events, item.state);
        else await add(appName, [item]);
      }
  }

  override async createSession(request: CreateSessionRequest): Promise<Session> {
    const session = await super.createSession(request);
    if (session.id === this.#address.sessionId)
      this.#starts.set(session.appName, { events: 0, state: copyAs(session.state) });
    return session;
  }

  override appendEvent({ session, event }: AppendEventRequest): Promise<Event> {
    // Compaction tells events apart by their times, and a replay makes many in one millisecond.
    this.#latest = Math.max(this.#latest + 1, event.timestamp);
    event.timestamp = this.#latest;
    this.#warnOfSharedState(event);
    return super.appendEvent({ session, event });
  }

  /** `mend` is given each session's new events. */
  async added(credentials: Credentials, mend = (events: Event[]): Event[] => events): Promise<unknown> {
    const kept: Kept = [];
    for (const [appName, start] of this.#starts) {
      const session = await this.getSession({ ...this.#address, appName });
      if (!session) continue;
      const events = mend(session.events.slice(start.events));
      settleWrites(events, session.state);
      for (const { actions } of events) actions.stateDelta = credentials.loggableState(actions.stateDelta);
      const state = start.state && credentials.loggableState(start.state);
      if (appName === this.#address.appName) kept.push(...events);
      else if (events.length > 0) kept.push({ innerSession: appName, state, events });
    }
    return credentials.redact(kept);
  }

  #keptBy({ input, kept }: PastTurn): Kept {
    if (kept) return copyAs(kept);
    // Just after the events before it, so that a later summary covers it.
    const timestamp = this.#latest + 1;
    return withoutUnsentFiles([createEvent({ author: 'user', content: userContent(input), timestamp })]);
  }

  #warnOfSharedState({ actions }: Event): void {
    const isShared = (key: string): boolean => key.startsWith(State.USER_PREFIX) || key.startsWith(State.APP_PREFIX);
    const key = Object.keys(actions?.stateDelta ?? {}).find(isShared);
    if (key === undefined || this.#warned) return;
    this.#warned = true;
    getLogger().warn(`Perdure keeps the state "${key}" for this session only. Other sessions will not see it.`);
  }
}

function revive(kept: Event): Event {
  const event = createEvent(kept);
  // Its question was answered in its own turn, but a workflow would take that run for one that is still paused.
  if (requiresUserInput(event)) event.nodeInfo = undefined;
  return event;
}

/** Events of parallel branches may come in another order than their writes, which ADK sorts out only in memory. */
function settleWrites(events: Event[], state: Values): void {
  const settled = new Set<string>();
  for (const { actions } of events.toReversed())
    for (const key of Object.keys(actions.stateDelta)) {
      if (!settled.has(key)) actions.stateDelta[key] = state[key];
      settled.add(key);
    }
}
