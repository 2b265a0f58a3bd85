import type { Page, PageOptions } from '../runtime/api.js';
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
import { type Http, randomId, segment } from './http.js';

/** A handle on a standing board of a server. */
export class RemoteBoard implements Board {
  readonly name: string;
  readonly #http: Http;

  constructor(http: Http, name: string) {
    this.name = name;
    this.#http = http;
  }

  async open(): Promise<void> {
    await this.#http.json('POST', '/v1/boards', { body: { name: this.name }, idempotent: true });
  }

  async state(): Promise<BoardState> {
    return this.#http.json('GET', this.#path());
  }

  async task(id: string): Promise<Task> {
    return this.#http.json('GET', this.#path('tasks', id));
  }

  async finished(query: PageOptions = {}): Promise<Page<Task>> {
    const page = await this.#http.json<{ tasks: Task[]; next: string | null }>('GET', this.#path('finished'), {
      query,
    });
    return { items: page.tasks, next: page.next };
  }

  async add(tasks: NewTask[], { by }: { by?: string } = {}): Promise<Task[]> {
    // With its id chosen here, a task is added once however often the request is tried.
    const body = { tasks: tasks.map((task) => ({ ...task, id: task.id ?? `t-${randomId().slice(0, 12)}` })), by };
    return (await this.#http.json<{ tasks: Task[] }>('POST', this.#path('tasks'), { body, idempotent: true })).tasks;
  }

  async cancel(id: string, body: { by?: string } = {}): Promise<Task> {
    return this.#http.json('POST', this.#path('tasks', id, 'cancel'), { body, idempotent: true });
  }

  async handOn(id: string, body: HandOn & { by?: string }): Promise<Task> {
    return this.#http.json('POST', this.#path('tasks', id, 'hand-on'), { body });
  }

  async claim(body: ClaimOptions): Promise<(Task & { lease: TaskLease }) | null> {
    type Claimed = { task: (Task & { lease: TaskLease }) | null };
    return (await this.#http.json<Claimed>('POST', this.#path('claims'), { body })).task;
  }

  async renew(id: string, token: string, options: { leaseSeconds?: number } = {}): Promise<Task> {
    return this.#http.json('POST', this.#path('tasks', id, 'renew'), { body: { ...options, token }, idempotent: true });
  }

  async finish(id: string, token: string, report: TaskReport): Promise<Task> {
    return this.#http.json('POST', this.#path('tasks', id, 'finish'), { body: { ...report, token }, idempotent: true });
  }

  #path(...parts: string[]): string {
    return `/v1/boards/${[this.name, ...parts].map(segment).join('/')}`;
  }
}
