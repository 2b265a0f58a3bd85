import type { ScheduleCommandOptions, ScheduleState, Schedules } from '../team/schedule/api.js';
import { type Http, randomId, segment } from './http.js';

/** The schedules of the caller's tenant. */
export class RemoteSchedules implements Schedules {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  async list(): Promise<ScheduleState[]> {
    return (await this.#http.json<{ schedules: ScheduleState[] }>('GET', '/v1/schedules')).schedules;
  }

  async get(name: string): Promise<ScheduleState> {
    return this.#http.json('GET', `/v1/schedules/${segment(name)}`);
  }

  async start(name: string): Promise<void> {
    await this.#http.json('POST', '/v1/schedules', { body: { name }, idempotent: true });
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

  async #send(name: string, command: string, { id = randomId(), by }: ScheduleCommandOptions = {}): Promise<void> {
    await this.#http.json('POST', `/v1/schedules/${segment(name)}/${command}`, { body: { id, by }, idempotent: true });
  }
}
