import type { Child } from '../../kernel/children.js';
import { isPerdureError, PerdureError, storeError } from '../../kernel/errors.js';
import type { Ending } from '../../kernel/events.js';
import { canonical } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import { withBudget } from '../../model/budget.js';
import { handDown } from '../../tool/policy.js';
import { type Assignment, inputFor, unknownName } from '../assignment.js';
import type { Archive } from './archive.js';
import { TOPIC } from './command-shapes.js';
import { answerCommand } from './commands.js';
import { BoardFiled, BoardOpened, type Job, type OpenTask } from './events.js';
import { type BoardSetup, Flow } from './flow.js';
import { PERSON } from './roles.js';
import type { Ledger } from './state.js';

const HOW_TO_REVIEW =
  'Review this result. If it is good, reply with the one word APPROVED. Otherwise say what must change.';

/**
 * A board's turn, which lasts while there is work, or for good on a standing board. Commands are signals, and tasks are
 * children. The fold takes in their outcomes, and each round acts on the fold, so a resume is just another round.
 */
export class BoardRun {
  readonly #turn: Turn<Ledger>;
  readonly #flow: Flow;
  readonly #archive: Archive;
  readonly #awaited = new Set<string>();
  #stirred = false;
  #wake: () => void = () => {};

  constructor(turn: Turn<Ledger>, setup: BoardSetup, archive: Archive) {
    this.#turn = turn;
    this.#flow = new Flow(turn, setup);
    this.#archive = archive;
  }

  async run(): Promise<Ending> {
    const { state } = this.#turn;
    const roles = [...this.#flow.setup.roles.keys()];
    if (canonical(roles) !== canonical(state.roles)) this.#turn.record(BoardOpened({ roles }));
    for (;;) {
      this.#stirred = false;
      this.#advance();
      // Commands look finished tasks up in the index, so it must be whole first.
      if (state.unfiled.length > 0) await this.#file();
      else if (state.outbox.length > 0) await this.#post();
      else if (state.command !== undefined) await answerCommand(this.#flow, this.#archive, state.command);
      else if (state.tasks.length === 0 && !state.standing) return endingOf(state);
      else await this.#listen();
    }
  }

  #advance(): void {
    this.#flow.advance();
    for (const task of this.#turn.state.tasks) {
      const { job } = task;
      if (job) this.#await(job.key, () => this.#work(task, job));
    }
  }

  /** Starts a wait once on this worker, and has the loop go round when it ends. */
  #await(key: string, wait: () => Promise<unknown>): void {
    if (this.#awaited.has(key)) return;
    this.#awaited.add(key);
    void wait().then(() => {
      this.#stirred = true;
      this.#wake();
    });
  }

  /** Only a command makes or moves a lease, so the wait for the next one always has the right deadline. */
  async #listen(): Promise<void> {
    const turn = this.#turn;
    const ends = turn.state.tasks.flatMap(({ lease }) => (lease && !lease.finished ? lease.until : []));
    const key = `command-${turn.state.waits + 1}`;
    const timeoutMs = ends.length > 0 ? Math.min(...ends) - turn.now() : undefined;
    this.#await(key, () => turn.receive(key, TOPIC, { timeoutMs }));
    if (this.#stirred) return;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
  }

  async #work(task: OpenTask, job: Job): Promise<unknown> {
    const { id, title, result } = task;
    try {
      if (job.role !== PERSON) return await this.#turn.child(job.key, this.#childFor(task, job));
      const message = `The result of task "${id}" needs review.`;
      return await this.#turn.ask(job.key, {
        kind: 'approval',
        tool: 'review',
        args: { task: id, title, result },
        message,
      });
    } catch (error) {
      const ending: Ending = { status: 'failed', stopReason: 'error', error: storeError(error, 'error') };
      return this.#flow.change(task, { job: { ...job, ending } });
    }
  }

  #childFor(task: OpenTask, { key, role }: Job): Child {
    const { roles, budget, nameOf } = this.#flow.setup;
    const agent = roles.get(role)?.agent ?? 'outside';
    if (agent === 'outside') {
      // A deploy took the role away. A child that has started keeps the task until it ends.
      if (this.#turn.entry(key)) return { agent: role, input: null };
      throw new PerdureError('not_found', unknownName('role', role, [...roles.keys()]));
    }
    const board = { session: this.#turn.session.id, task: task.id, job: key };
    const input = inputFor(agent, task.status === 'review' ? reviewOf(task) : task);
    return {
      agent: nameOf(agent),
      input,
      inherited: { board, ...handDown(this.#turn), ...withBudget(this.#turn, budget) },
    };
  }

  async #file(): Promise<void> {
    const { parts, state } = this.#turn;
    const ended = state.unfiled.slice(0, 1000);
    await parts.flush();
    await parts.persist(() => this.#archive.file(ended));
    this.#turn.record(BoardFiled({ tasks: ended.length }));
  }

  async #post(): Promise<void> {
    const sends = this.#turn.state.outbox.map(({ key, to, body }) =>
      this.#turn.send(key, to, body).catch((error) => {
        // A recipient that is gone or full is no reason to stop the board.
        if (!isPerdureError(error)) throw error;
      }),
    );
    await Promise.all(sends);
  }
}

function reviewOf({ id, title, input, context, notes, result }: OpenTask): Assignment {
  const work = { title, result, ...(input !== undefined && { input }) };
  return { id, title: HOW_TO_REVIEW, input: work, context, notes };
}

function endingOf({ goal: { refusal, failure, result } }: Ledger): Ending {
  const message = refusal ?? failure;
  if (message === undefined) return { status: 'completed', stopReason: 'final_answer', output: result };
  return { status: 'failed', stopReason: 'error', error: { code: refusal ? 'invalid_input' : 'task_failed', message } };
}
