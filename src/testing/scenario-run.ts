import { type Runtime, startRuntime } from '../api/runtime.js';
import type { Session } from '../features/sessions/api.js';
import { type Clock, systemClock, within } from '../kernel/clock.js';
import type { Event } from '../kernel/events.js';
import type { RuntimeOptions } from '../runtime/options.js';
import { openStore } from '../store/open.js';
import { expireLeases } from '../store/sessions/leases.js';
import { liveSessions } from '../store/sessions/trees.js';
import type { SqlStore } from '../store/sql-store.js';
import { type Fate, MortalWorker } from './mortal-worker.js';
import type { CrashPoint, Scenario } from './scenario.js';

export type CrashTarget = Omit<CrashPoint, 'events'>;

// Leases are ended by hand after a crash, so none should run out by itself.
const LEASE_MS = 3_600_000;
const POLL_MS = 20;

/** One run of a scenario, on a store of its own, with one crash at most. */
export class ScenarioRun {
  commits = 0;
  crash: CrashPoint | undefined;
  readonly #scenario: Scenario;
  readonly #target: CrashTarget | undefined;
  readonly #options: RuntimeOptions;
  readonly #asked = new Set<string>();
  readonly #clock: Clock = { ...systemClock, now: () => Date.now() + this.#skippedMs };
  #skippedMs = 0;
  #followUps = 0;
  #client: Runtime | undefined;
  #worker: MortalWorker | undefined;
  #session: Session | undefined;

  constructor(scenario: Scenario, target: CrashTarget | undefined) {
    const { agent, runtime, context = runtime?.context } = scenario;
    this.#scenario = scenario;
    this.#target = target;
    this.#options = { ...runtime, context, agents: [agent, ...(runtime?.agents ?? [])], leaseMs: LEASE_MS };
  }

  /** Resolves once nothing is left to do. The people in the scenario use a runtime of their own, which never crashes. */
  async play(db: string, timeoutSeconds: number): Promise<Session> {
    const deadline = Date.now() + timeoutSeconds * 1000;
    const client = await startRuntime({ ...this.#options, worker: false }, this.#clock, () =>
      openStore(db, this.#clock),
    );
    const { store } = client.core;
    this.#client = client;
    this.#worker = await MortalWorker.start(this.#options, store, this.#clock, this.#fate);
    const { agent, input, user, metadata, bind } = this.#scenario;
    const session = await client.start(agent, input, { user, metadata, bind });
    this.#session = session;

    let wake = (): void => {};
    store.onHint(() => wake());
    while (Date.now() < deadline) {
      const changed = new Promise<void>((resolve) => {
        wake = resolve;
      });
      if (this.#worker.dead) {
        await within(systemClock, deadline - Date.now(), this.#worker.quiet());
        await expireLeases(store.database);
        this.#worker = await MortalWorker.start(this.#options, store, this.#clock, this.#fate);
      } else if (!(await this.#advance(client, session))) return session;
      await within(systemClock, POLL_MS, changed);
    }
    throw new Error(
      `The session had not settled after ${timeoutSeconds} s. If it needs longer, raise "timeoutSeconds".`,
    );
  }

  async events(): Promise<Event[]> {
    const events: Event[] = [];
    for await (const event of this.#session?.events() ?? []) events.push(event);
    return events;
  }

  async close(): Promise<void> {
    await this.#worker?.kill();
    await this.#client?.close();
  }

  readonly #fate: Fate = ({ events }) => {
    this.commits += 1;
    if (this.commits !== this.#target?.commit) return undefined;
    this.crash = { ...this.#target, events: events.map(({ type }) => type) };
    return this.#target.when;
  };

  /** If no worker is busy, does the next thing that people or time would do. False if there is none. */
  async #advance({ core, name: tenant }: Runtime, session: Session): Promise<boolean> {
    const live = await liveSessions(core.store.database);
    if (live.some(({ status }) => status === 'running')) return true;

    const request = (await session.state()).requests.find(({ id }) => !this.#asked.has(id));
    if (request) {
      this.#asked.add(request.id);
      const answer = await this.#scenario.answer?.(request);
      if (answer) await session.answer(request.id, answer);
      return true;
    }
    const followUp = this.#scenario.followUps?.[this.#followUps];
    const row = followUp && (await core.store.find(tenant, session.id));
    if (followUp && row && (await core.catalog.atRest(row.root))) {
      this.#followUps += 1;
      await followUp(session);
      return true;
    }
    const wakeAt = live.find(({ due_at }) => due_at !== null)?.due_at;
    if (typeof wakeAt !== 'number') return false;
    this.#skipTo(core.store, wakeAt);
    return true;
  }

  #skipTo(store: SqlStore, time: number): void {
    // PostgreSQL keeps its own time, so there a sleep takes as long as it says.
    if (store.database.dialect.name !== 'sqlite' || time <= this.#clock.now()) return;
    this.#skippedMs += time - this.#clock.now();
    store.announce({ due: true });
  }
}
