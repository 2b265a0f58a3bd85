import type { ScheduleCommandOptions, ScheduleState, Schedules } from '../team/schedule/api.js';
import type { Transport } from './transport.js';

export class SchedulesHandle implements Schedules {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async list(): Promise<ScheduleState[]> {
    return (await this.#transport.call('GET /v1/schedules', {})).schedules;
  }

  get(name: string): Promise<ScheduleState> {
    return this.#transport.call('GET /v1/schedules/:schedule', { schedule: name });
  }

  async start(name: string): Promise<void> {
    await this.#transport.call('POST /v1/schedules', {}, { name });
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
    schedule: string,
    command: 'pause' | 'resume' | 'run',
    options: ScheduleCommandOptions = {},
  ): Promise<void> {
    const { id = this.#transport.freshId(), by } = options;
    await this.#transport.call(`POST /v1/schedules/:schedule/${command}`, { schedule }, { id, by });
  }
}
