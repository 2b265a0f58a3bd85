import type { Services } from '../../definition/definition.js';
import type { Answer, Ending } from '../../kernel/events.js';
import { asText, isRecord, type Json, toJson } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import type { Budgets } from '../../store/budgets.js';
import { troubleOf, unknownName } from '../assignment.js';
import type { HandOn } from './api.js';
import { type Job, type OpenTask, TaskChanged, TaskEnded } from './events.js';
import { PERSON, type Roles } from './roles.js';
import { isFinal, type Ledger, publicTask } from './state.js';

export interface BoardSetup {
  name: string;
  roles: Roles;
  concurrency: number;
  budget: string | undefined;
  budgets: Budgets;
  nameOf: Services['nameOf'];
}

/** How tasks move from one status to the next. Nothing here waits, so each move shares a commit with its cause. */
export class Flow {
  readonly turn: Turn<Ledger>;
  readonly setup: BoardSetup;

  constructor(turn: Turn<Ledger>, setup: BoardSetup) {
    this.turn = turn;
    this.setup = setup;
  }

  /** Does all that is due, from the state alone. So it is right after a crash at any point. */
  advance(): void {
    const { state } = this.turn;
    for (const task of state.tasks) {
      const { job, lease, status, role } = task;
      if (job?.ending || job?.answer) this.#collect(task, job);
      else if (status === 'running' && !job && lease && lease.until <= state.heardUntil)
        this.retry(task, `The lease of ${task.assignee} ran out.`, { lease: null });
      else if (status === 'ready' && !this.setup.roles.has(role))
        this.change(task, { status: 'failed', error: unknownName('role', role, [...this.setup.roles.keys()]) });
    }
    // Ending a task may cancel those that depend on it.
    for (let ended = true; ended; ) {
      ended = false;
      for (const task of state.tasks) {
        const { status } = task;
        if (isFinal(status)) this.turn.record(TaskEnded({ task: { ...publicTask(task), status } }));
        ended ||= isFinal(status);
      }
    }
    this.#dispatch();
  }

  change({ id }: OpenTask, changes: Partial<OpenTask>): void {
    this.turn.record(TaskChanged({ id, changes }));
  }

  /** Highest priority first, and among equals the oldest. */
  ready(): OpenTask[] {
    return this.turn.state.tasks.filter(({ status }) => status === 'ready').sort((a, b) => b.priority - a.priority);
  }

  hasRoom(role: string): boolean {
    const most = this.setup.roles.get(role)?.concurrency;
    const working = (task: OpenTask): boolean => (task.job?.role ?? (task.status === 'running' && task.role)) === role;
    return most === undefined || this.turn.state.tasks.filter(working).length < most;
  }

  submit(task: OpenTask, result: Json): void {
    this.change(task, { status: this.setup.roles.get(task.role)?.review ? 'review' : 'done', result, job: null });
  }

  /** The attempt came to nothing. The next, if there is one, is told why. */
  retry(task: OpenTask, why: string, changes: Partial<OpenTask> = {}): void {
    const again = task.attempts < (this.setup.roles.get(task.role)?.attempts ?? 0);
    const notes = [...task.notes, `Attempt ${task.attempts}: ${why}`];
    const next = again
      ? ({ status: 'ready', notes, result: null } as const)
      : ({ status: 'failed', error: why } as const);
    this.change(task, { ...next, job: null, ...changes });
  }

  handOn(task: OpenTask, { role, note }: HandOn, from: string, result: Json = null): void {
    const notes = [...task.notes, `Handed on by ${from}: ${note}${result === null ? '' : `\n${asText(result)}`}`];
    const status = task.status === 'blocked' ? 'blocked' : 'ready';
    this.change(task, { role, status, notes, attempts: 0, handedOn: task.handedOn + 1, job: null });
  }

  #collect(task: OpenTask, { ending, answer, handOn, cancelledBy, role }: Job): void {
    const reviewed = task.status === 'review';
    // Work that was whole before the cancel reached it has had its effects, and the board says so.
    const whole = ending?.status === 'completed' && !handOn && !this.setup.roles.get(task.role)?.review;
    if (cancelledBy && !whole)
      this.change(task, { status: 'cancelled', error: `Cancelled by ${cancelledBy}.`, job: null });
    else if (answer) this.#judge(task, answer.by ?? 'a person', verdictOfPerson(answer));
    else if (ending && ending.status !== 'completed') this.#giveUp(task, ending);
    else if (reviewed) this.#judge(task, role, verdictOfRole(ending?.output ?? null));
    else if (handOn) this.handOn(task, handOn, role);
    else this.submit(task, ending?.output ?? null);
  }

  /** Another attempt must not get round a person who refused more money or stopped the work. */
  #giveUp(task: OpenTask, ending: Ending): void {
    const why = troubleOf(ending);
    if (ending.status === 'cancelled') this.change(task, { status: 'cancelled', error: why, job: null });
    else if (task.status === 'review')
      this.change(task, { status: 'failed', error: `Its review failed. ${why}`, job: null });
    else if (ending.stopReason === 'budget') this.change(task, { status: 'failed', error: why, job: null });
    else this.retry(task, why);
  }

  #judge(task: OpenTask, reviewer: string, { approved, feedback, result = task.result }: Verdict): void {
    if (approved)
      this.change(task, { status: 'done', result, job: null, notes: [...task.notes, `Approved by ${reviewer}.`] });
    else this.retry(task, `Rejected by ${reviewer}: ${feedback}\nThe result was:\n${asText(task.result)}`);
  }

  /** Reviews go first, since they finish work that is already paid for. */
  #dispatch(): void {
    const { state } = this.turn;
    const { roles, concurrency } = this.setup;
    let room = concurrency - state.tasks.filter(({ job }) => job && job.role !== PERSON).length;
    for (const task of [...state.tasks.filter(({ status, job }) => status === 'review' && !job), ...this.ready()]) {
      const reviewing = task.status === 'review';
      const role = reviewing ? (roles.get(task.role)?.review ?? PERSON) : task.role;
      if (role !== PERSON && (room <= 0 || roles.get(role)?.agent === 'outside' || !this.hasRoom(role))) continue;
      if (role !== PERSON) room -= 1;
      const job = { key: `${task.id}/${state.jobs + 1}`, role };
      this.change(task, reviewing ? { job } : { job, status: 'running', attempts: task.attempts + 1 });
    }
  }
}

type Verdict = { approved: boolean; feedback: string; result?: Json };

function verdictOfPerson({ decision, reason = 'no reason was given.', args }: Answer): Verdict {
  return {
    approved: decision === 'approve',
    feedback: reason,
    result: isRecord(args) ? toJson(args.result) : undefined,
  };
}

/** Whatever is not plainly an approval is taken as feedback. */
function verdictOfRole(output: Json): Verdict {
  if (isRecord(output)) return { approved: output.approved === true, feedback: asText(output.feedback ?? output) };
  return { approved: output === true || /^\W*approved?[^\w\n]*(\n|$)/i.test(asText(output)), feedback: asText(output) };
}
