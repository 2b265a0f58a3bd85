import { randomUUID } from 'node:crypto';
import { PerdureError } from '../../kernel/errors.js';
import type { SessionRow } from '../../kernel/store.js';
import type { Core } from '../../runtime/core.js';
import { leaseMsOf } from '../../runtime/options.js';
import type { BoardState, ClaimOptions, HandOn, NewTask, Task, TaskLease, TaskReport } from '../../team/board/api.js';
import { Archive, type Filed } from '../../team/board/archive.js';
import { type BoardAction, checkCommand, isTaskId, TOPIC } from '../../team/board/command-shapes.js';
import { BoardReplied } from '../../team/board/events.js';
import { isFinal, ledgerFold, OPENING, publicTask } from '../../team/board/state.js';
import { acceptValue, invalid } from '../accept.js';
import { deliverSignal } from '../inbox/deliver.js';
import type { TenantScope } from '../operation.js';
import { paged } from '../paging.js';
import type { Page, PageOptions } from '../sessions/api.js';
import { SessionLog } from '../sessions/log.js';
import { findStanding, readFold, reopen } from '../standing.js';

// Beyond the lease, which is how long a dead worker can keep the board from the next.
const PATIENCE_MS = 5000;

/** Reads a standing board from its log, and sends it commands. */
export class StandingBoard {
  readonly name: string;
  readonly #core: Core;
  readonly #tenant: string;
  /** As it was when the board was found, and so before any command. */
  readonly #found: SessionRow;

  private constructor({ core, tenant }: TenantScope, row: SessionRow) {
    this.name = row.harness;
    this.#core = core;
    this.#tenant = tenant;
    this.#found = row;
  }

  static async find(scope: TenantScope, { board }: { board: string }): Promise<StandingBoard> {
    return new StandingBoard(scope, await findStanding(scope.core, scope.tenant, 'board', board));
  }

  async state(): Promise<BoardState> {
    const row = this.#found;
    const ledger = await readFold(this.#core, row, ledgerFold);
    const counts = { blocked: 0, ready: 0, running: 0, review: 0, ...ledger.counts };
    for (const { status } of ledger.tasks) counts[status] += 1;
    const tasks = ledger.tasks.filter(({ status }) => !isFinal(status)).map(publicTask);
    return { name: this.name, sessionId: row.id, roles: ledger.roles, counts, tasks };
  }

  async task(id: string): Promise<Task> {
    const [task] = isTaskId(id) ? await this.#tasks([id]) : [];
    if (task) return task;
    throw new PerdureError('not_found', `Board "${this.name}" has no task ${JSON.stringify(id)}.`);
  }

  async finished(options: PageOptions = {}): Promise<Page<Task>> {
    const row = this.#found;
    const ledger = await readFold(this.#core, row, ledgerFold);
    const archive = await Archive.open(this.#core.store.database, row, ledger);
    const { unfiled } = ledger;
    const fetch = async (limit: number, before: number): Promise<Filed[]> => {
      const latest = await archive.at(
        unfiled
          .filter(({ seq }) => seq < before)
          .reverse()
          .slice(0, limit),
      );
      return [...latest, ...(await archive.newest(limit, latest.at(-1)?.seq ?? before))].slice(0, limit);
    };
    const page = await paged(
      options,
      (limit, after) => fetch(limit, after?.[0] ?? row.seq + 1),
      ({ seq }) => [seq, 'task'],
    );
    return { items: page.items.map(({ task }) => task), next: page.next };
  }

  async add(tasks: NewTask[], { by }: { by?: string } = {}): Promise<Task[]> {
    return this.#tasks(await this.#command('add', { tasks, by }));
  }

  cancel(id: string, { by }: { by?: string } = {}): Promise<Task> {
    return this.#change('cancel', id, { by });
  }

  handOn(id: string, options: HandOn & { by?: string }): Promise<Task> {
    return this.#change('handOn', id, options);
  }

  async claim(options: ClaimOptions): Promise<(Task & { lease: TaskLease }) | null> {
    const token = randomUUID();
    const expiresAt = (await this.#core.catalog.now()) + this.#waitMs();
    const [task] = await this.#tasks(await this.#command('claim', { ...options, expiresAt }, token));
    // A short lease may be over already, and the task another's.
    return task?.lease?.token === token ? { ...task, lease: task.lease } : null;
  }

  renew(id: string, token: string, options: { leaseSeconds?: number } = {}): Promise<Task> {
    return this.#change('renew', id, { ...options, token });
  }

  finish(id: string, token: string, report: TaskReport): Promise<Task> {
    return this.#change('finish', id, { ...report, token });
  }

  #waitMs(): number {
    return leaseMsOf(this.#core.options) + PATIENCE_MS;
  }

  async #change(type: BoardAction['type'], task: string, fields: object): Promise<Task> {
    await this.#command(type, { ...fields, task });
    return this.task(task);
  }

  async #tasks(ids: readonly string[]): Promise<Task[]> {
    if (ids.length === 0) return [];
    const row = await findStanding(this.#core, this.#tenant, 'board', this.name);
    const ledger = await readFold(this.#core, row, ledgerFold);
    const archive = await Archive.open(this.#core.store.database, row, ledger);
    const { tasks, unfiled } = ledger;
    const found = new Map(tasks.map((task) => [task.id, publicTask(task)]));
    for (const { task } of await archive.at(unfiled.filter(({ id }) => ids.includes(id)))) found.set(task.id, task);
    for (const task of await archive.find(ids.filter((id) => !found.has(id)))) found.set(task.id, task);
    return ids.flatMap((id) => found.get(id) ?? []);
  }

  /** Signals the board, and reads its log until the reply. Resolves to the ids of the tasks that it concerned. */
  async #command(type: BoardAction['type'], fields: object, id: string = randomUUID()): Promise<string[]> {
    const core = this.#core;
    const command = acceptValue(core, { ...fields, type, id });
    const checked = await checkCommand(command);
    if ('problem' in checked) throw invalid(`The command for board "${this.name}" is invalid. ${checked.problem}`);
    const row = this.#found;
    // A signal starts no turn, and a cancel has ended this board's.
    if (row.status !== 'waiting' && row.status !== 'running') await reopen(core, row.uid, 'board', OPENING);
    await deliverSignal(core, row, { topic: TOPIC, value: command, id });
    core.demand(row.root);
    const signal = AbortSignal.timeout(this.#waitMs());
    const log = new SessionLog({ core, tenant: this.#tenant }, row.id);
    for await (const event of log.events({ after: row.seq, follow: true, signal })) {
      if (!BoardReplied.is(event) || event.data.command !== id) continue;
      if ('ids' in event.data) return event.data.ids;
      throw new PerdureError(event.data.error.code, event.data.error.message);
    }
    throw new PerdureError(
      'busy',
      `No worker has answered for board "${this.name}". The command is stored, and will be read when one runs: perdure worker FILE`,
    );
  }
}
