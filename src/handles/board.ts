import type { Page, PageOptions } from '../features/sessions/api.js';
import type {
  Board,
  BoardState,
  ClaimOptions,
  HandOn,
  NewTask,
  Task,
  TaskLease,
  TaskReport,
} from '../team/board/api.js';
import { pageOf, type Transport, withFreshIds } from './transport.js';

export class BoardHandle implements Board {
  readonly name: string;
  readonly #transport: Transport;

  constructor(transport: Transport, name: string) {
    this.name = name;
    this.#transport = transport;
  }

  async open(): Promise<void> {
    await this.#transport.call('POST /v1/boards', {}, { name: this.name });
  }

  state(): Promise<BoardState> {
    return this.#transport.call('GET /v1/boards/:board', { board: this.name });
  }

  task(task: string): Promise<Task> {
    return this.#transport.call('GET /v1/boards/:board/tasks/:task', { board: this.name, task });
  }

  async finished(options: PageOptions = {}): Promise<Page<Task>> {
    return pageOf('tasks', await this.#transport.call('GET /v1/boards/:board/finished', { board: this.name }, options));
  }

  async add(given: NewTask[], { by }: { by?: string } = {}): Promise<Task[]> {
    const tasks = withFreshIds(this.#transport, given, 't-', 12);
    return (await this.#transport.call('POST /v1/boards/:board/tasks', { board: this.name }, { tasks, by })).tasks;
  }

  cancel(task: string, { by }: { by?: string } = {}): Promise<Task> {
    return this.#transport.call('POST /v1/boards/:board/tasks/:task/cancel', { board: this.name, task }, { by });
  }

  handOn(task: string, options: HandOn & { by?: string }): Promise<Task> {
    return this.#transport.callOnce('POST /v1/boards/:board/tasks/:task/hand-on', { board: this.name, task }, options);
  }

  async claim(options: ClaimOptions): Promise<(Task & { lease: TaskLease }) | null> {
    return (await this.#transport.callOnce('POST /v1/boards/:board/claims', { board: this.name }, options)).task;
  }

  renew(task: string, token: string, options: { leaseSeconds?: number } = {}): Promise<Task> {
    return this.#transport.call(
      'POST /v1/boards/:board/tasks/:task/renew',
      { board: this.name, task },
      { ...options, token },
    );
  }

  finish(task: string, token: string, report: TaskReport): Promise<Task> {
    return this.#transport.call(
      'POST /v1/boards/:board/tasks/:task/finish',
      { board: this.name, task },
      { ...report, token },
    );
  }
}
