import type { SessionRow } from '../kernel/store.js';
import type { ScheduleCommandOptions, ScheduleState, Schedules } from '../team/schedule/api.js';
import { GRACE_MS, timetableFold } from '../team/schedule/state.js';
import type { Core } from './core.js';
import { LocalSession } from './session.js';
import { findStanding, listStanding, openStanding, readFold } from './standing.js';

/** One tenant's schedules, in a store that this process has open. */
export class LocalSchedules implements Schedules {
  readonly #core: Core;
  readonly #tenant: string;

  constructor(core: Core, tenant: string) {
    this.#core = core;
    this.#tenant = tenant;
  }

  async list(): Promise<ScheduleState[]> {
    const rows = await listStanding(this.#core, this.#tenant, 'schedule');
    return Promise.all(rows.map((row) => this.#stateOf(row)));
  }

  async get(name: string): Promise<ScheduleState> {
    return this.#stateOf(await findStanding(this.#core, this.#tenant, 'schedule', name));
  }

  start(name: string): Promise<void> {
    return openStanding(this.#core, this.#tenant, 'schedule', name);
  }

  pause(name: string, options?: ScheduleCommandOptions): Promise<void> {
    return this.#send(name, 'pause', options);
  }

  resume(name: string, options?: ScheduleCommandOptions): Promise<void> {
    return this.#send(name, 'resume', options);
  }

  run(name: string, options?: ScheduleCommandOptions): Promise<void> {
    return this.#send(name, 'run', options);
  }

  async #send(
    name: string,
    command: 'pause' | 'resume' | 'run',
    { id, by }: ScheduleCommandOptions = {},
  ): Promise<void> {
    const row = await findStanding(this.#core, this.#tenant, 'schedule', name);
    await new LocalSession(this.#core, this.#tenant, row.id).send({ schedule: command }, { id, by });
  }

  async #stateOf(row: SessionRow): Promise<ScheduleState> {
    const state = await readFold(this.#core, row, timetableFold);
    const { settings, paused, nextAt, started, skipped, error = null } = state;
    const overdue = nextAt !== null && nextAt + GRACE_MS < (await this.#core.catalog.now());
    return {
      name: row.harness,
      sessionId: row.id,
      status: paused ? 'paused' : !settings ? 'starting' : overdue ? 'overdue' : 'active',
      ...{ cron: null, timezone: null, everyMs: null, ...settings?.timing },
      overlap: settings?.overlap ?? 'skip',
      missed: settings?.missed ?? 'latest',
      nextAt,
      runs: [...state.running.toReversed(), ...state.recent],
      started,
      skipped,
      queued: state.queue.length,
      error,
    };
  }
}
