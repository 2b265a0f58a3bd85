import { isPerdureError, PerdureError } from '../../kernel/errors.js';
import { isRecord, type Json, toJson } from '../../kernel/json.js';
import { missingBudget, unknownName } from '../assignment.js';
import { idsNamedBy, tasksToAdd } from './add.js';
import type { HandOn, Task } from './api.js';
import type { Archive } from './archive.js';
import { type BoardCommand, checkCommand, TOPIC } from './command-shapes.js';
import { BoardMailed, BoardReplied, type OpenTask, type Reply, TaskAdded } from './events.js';
import type { Flow } from './flow.js';
import { PERSON } from './roles.js';

type Of<Type> = BoardCommand & { type: Type };

const LEASE_SECONDS = 60;
const MOST_UNFINISHED = 10_000;
// Two agents could otherwise pass a task back and forth for ever.
const MOST_HAND_ONS = 10;

/** Applies a command or refuses it, and logs the reply. Whatever was sent, the board goes on. */
export async function answerCommand(flow: Flow, archive: Archive, given: Json): Promise<void> {
  const { turn } = flow;
  const checked = await turn.work(() => checkCommand(given));
  const reply: Reply =
    'value' in checked
      ? await replyFor(flow, archive, checked.value)
      : { error: { code: 'invalid_input', message: `The command is invalid. ${checked.problem}` } };
  const { id, replyTo } = isRecord(given) ? given : { id: undefined, replyTo: undefined };
  const command = typeof id === 'string' ? id : '';
  turn.record(BoardReplied({ command, ...reply }));
  if (typeof replyTo !== 'string') return;
  turn.record(
    BoardMailed({ to: replyTo, body: { kind: 'signal', topic: `${TOPIC}:${command}`, value: toJson(reply) ?? null } }),
  );
}

async function replyFor(flow: Flow, archive: Archive, command: BoardCommand): Promise<Reply> {
  const { parts, session } = flow.turn;
  const { budget, budgets } = flow.setup;
  if (command.type === 'add' && budget && !(await parts.persist(() => budgets.get(session.tenant, budget))))
    return { error: { code: 'not_found', message: missingBudget(budget) } };
  const named = command.type === 'add' ? idsNamedBy(command) : 'task' in command ? [command.task] : [];
  return new Desk(flow, await parts.persist(() => archive.find(named))).reply(command);
}

/** Each command checks all that it needs before it records anything, so a refused one changes nothing. */
class Desk {
  readonly #flow: Flow;
  readonly #known: Map<string, Task>;

  constructor(flow: Flow, finished: readonly Task[]) {
    this.#flow = flow;
    this.#known = new Map([...finished, ...flow.turn.state.tasks].map((task) => [task.id, task]));
  }

  reply(command: BoardCommand): Reply {
    try {
      if (command.type === 'add') return { ids: this.#add(command) };
      if (command.type === 'claim') return { ids: this.#claim(command) };
      if (command.type === 'cancel') this.#cancel(command);
      else if (command.type === 'handOn') this.#handOn(command);
      else if (command.type === 'finish') this.#finish(command);
      else this.#flow.change(this.#leased(command), { lease: this.#lease(command.token, command.leaseSeconds) });
      return { ids: [command.task] };
    } catch (error) {
      if (!isPerdureError(error)) throw error;
      return { error: { code: error.code, message: error.message } };
    }
  }

  #add(command: Of<'add'>): string[] {
    const { turn, setup } = this.#flow;
    const stamp = { now: Math.floor(turn.now()), salt: `${turn.number}/${turn.state.waits}` };
    const { ids, added } = tasksToAdd(command, setup.roles, this.#known, stamp);
    if (turn.state.tasks.length + added.length > MOST_UNFINISHED)
      throw new PerdureError('limit_exceeded', `A board has a limit of ${MOST_UNFINISHED} unfinished tasks.`);
    for (const task of added) turn.record(TaskAdded({ task }));
    return ids;
  }

  #claim({ id, role, worker, leaseSeconds, expiresAt }: Of<'claim'>): string[] {
    const flow = this.#flow;
    const outside = [...flow.setup.roles].flatMap(([name, { agent }]) => (agent === 'outside' ? name : []));
    if (!outside.includes(role)) throw new PerdureError('invalid_input', unknownName('outside role', role, outside));
    const task = flow.ready().find((each) => each.role === role);
    // A worker that has stopped waiting would never learn of its lease, and the attempt would be wasted.
    if (!task || !flow.hasRoom(role) || (expiresAt !== undefined && expiresAt < flow.turn.now())) return [];
    const lease = this.#lease(id, leaseSeconds);
    flow.change(task, { status: 'running', attempts: task.attempts + 1, assignee: worker, lease });
    return [task.id];
  }

  #finish(command: Of<'finish'>): void {
    const { token, result = null, error, handOn } = command;
    const earlier = this.#known.get(command.task)?.lease;
    if (earlier?.token === token && earlier.finished) return;
    const flow = this.#flow;
    const task = this.#leased(command);
    if (handOn) this.#checkHandOn(task, handOn);
    flow.change(task, { lease: { ...this.#lease(token, 0), finished: true } });
    if (error !== undefined) flow.retry(task, error);
    else if (handOn) flow.handOn(task, handOn, task.assignee ?? task.role, result);
    else flow.submit(task, result);
  }

  #cancel({ task: id, by = 'a person' }: Of<'cancel'>): void {
    if (this.#known.get(id)?.status === 'cancelled') return;
    const flow = this.#flow;
    const task = this.#open(id);
    const { job, assignee } = task;
    if (!job) {
      flow.change(task, { status: 'cancelled', error: `Cancelled by ${by}.`, lease: null });
      return;
    }
    // It stays with its assignee until that has stopped.
    flow.change(task, { job: { ...job, cancelledBy: by } });
    if (job.role === PERSON) flow.turn.answer(job.key, { decision: 'deny', by, reason: 'The task was cancelled.' });
    else if (assignee) flow.turn.record(BoardMailed({ to: assignee, body: { kind: 'cancel', by } }));
  }

  #handOn({ task: id, job, role, note, by = 'a person' }: Of<'handOn'>): void {
    const task = this.#open(id);
    this.#checkHandOn(task, { role, note });
    // An assignee's own wish takes effect when it has finished, so that the task never has two.
    if (task.status === 'running' && task.job && task.job.key === job)
      this.#flow.change(task, { job: { ...task.job, handOn: { role, note } } });
    else if (job === undefined && (task.status === 'ready' || task.status === 'blocked'))
      this.#flow.handOn(task, { role, note }, by);
    else
      throw new PerdureError(
        'conflict',
        `Task "${id}" is ${task.status}, so only its assignee at work can hand it on.`,
      );
  }

  #checkHandOn({ id, handedOn }: OpenTask, { role }: HandOn): void {
    const { roles } = this.#flow.setup;
    if (!roles.has(role)) throw new PerdureError('invalid_input', unknownName('role', role, [...roles.keys()]));
    if (handedOn >= MOST_HAND_ONS)
      throw new PerdureError('limit_exceeded', `Task "${id}" has reached the limit of ${MOST_HAND_ONS} hand-ons.`);
  }

  #open(id: string): OpenTask {
    const task = this.#flow.turn.state.tasks.find((each) => each.id === id);
    if (task) return task;
    const ended = this.#known.get(id);
    if (ended) throw new PerdureError('conflict', `Task "${id}" has already ended as ${ended.status}.`);
    throw new PerdureError('not_found', `Board "${this.#flow.setup.name}" has no task "${id}".`);
  }

  #leased({ task: id, token }: Of<'renew' | 'finish'>): OpenTask {
    const task = this.#open(id);
    if (task.lease?.token === token && !task.lease.finished) return task;
    throw new PerdureError(
      'conflict',
      `That lease on task "${id}" has ended, so nothing was changed. Claim a task anew.`,
    );
  }

  #lease(token: string, seconds = LEASE_SECONDS): { token: string; until: number } {
    return { token, until: Math.ceil(this.#flow.turn.now() + seconds * 1000) };
  }
}
