import type { Definition, Services } from '../../definition/definition.js';
import type { ChildResult, Ending } from '../../kernel/events.js';
import { asText, isRecord, type Json } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import { handDown } from '../../tool/policy.js';
import { endingOf, inputFor, troubleOf } from '../assignment.js';
import { checkPlan, type FinishedStep, type Plan, type PlanStep } from './plan.js';
import { planRequest, repairRequest } from './prompts.js';

export interface PlannerSetup {
  author: Definition;
  executors: ReadonlyMap<string, Definition>;
  approval: boolean;
  replans: number;
  repairs: number;
  maxSteps: number;
  concurrency: number;
  nameOf: Services['nameOf'];
}

/** One turn of a planner. It replays like a workflow, so finished plans and steps are answered from the log. */
export class PlannerRun {
  readonly #turn: Turn;
  readonly #setup: PlannerSetup;
  readonly #goal: string;
  readonly #finished = new Map<string, FinishedStep>();
  readonly #setbacks: string[] = [];

  constructor(turn: Turn, setup: PlannerSetup) {
    this.#turn = turn;
    this.#setup = setup;
    this.#goal = asText(turn.input);
  }

  async run(): Promise<Ending> {
    const { approval, replans } = this.#setup;
    for (let round = 1; round <= replans + 1; round++) {
      const key = `plan-${round}`;
      const written = await this.#write(key);
      const plan = approval && 'steps' in written ? await this.#approve(key, written) : written;
      if (!('steps' in plan)) return plan;
      await this.#turn.step(key, () => plan, { kind: 'plan', effect: 'read' });
      const ending = await this.#carryOut(key, plan);
      if (ending) return ending;
    }
    return failure('plan_failed', `The goal was not reached in ${replans + 1} plans. ${this.#setbacks.join(' ')}`);
  }

  async #write(key: string): Promise<Plan | Ending> {
    const { author, repairs } = this.#setup;
    const request = planRequest(this.#goal, this.#finished.values(), this.#setbacks);
    for (let draft = 1, input = request; ; draft++) {
      const result = await this.#turn.child(`${key}:draft-${draft}`, {
        agent: author.name,
        input,
        inherited: handDown(this.#turn),
      });
      if (result.status !== 'completed') return endingOf(result);
      const checked = await this.#check(result.output);
      if ('value' in checked) return checked.value;
      if (draft > repairs) return failure('invalid_plan', `The plan was refused. ${checked.problem}`);
      input = repairRequest(request, result.output, checked.problem);
    }
  }

  /** A faulty edit is put to the person again with its cause, so that a slip costs neither the plan nor finished work. */
  async #approve(key: string, plan: Plan): Promise<Plan | Ending> {
    for (let time = 1, message = 'The plan needs approval.'; ; time++) {
      const question = { kind: 'approval', tool: 'plan', args: plan, message } as const;
      const { decision, args, by, reason } = await this.#turn.ask(`${key}:approval-${time}`, question);
      if (decision !== 'approve') {
        const error = { code: 'denied', message: `The plan was denied by ${by ?? 'a person'}. ${reason ?? ''}`.trim() };
        return { status: 'cancelled', stopReason: 'cancelled', error };
      }
      const checked = await this.#check(args ?? plan);
      if ('value' in checked) return checked.value;
      message = `The edited plan was refused. ${checked.problem} Edit it again, or approve it as it was.`;
    }
  }

  #check(plan: unknown): ReturnType<typeof checkPlan> {
    const { executors, maxSteps } = this.#setup;
    return checkPlan(plan, { executors: [...executors.keys()], maxSteps, finished: this.#finished });
  }

  /** Undefined if a new plan is needed. After a setback no step starts, but those under way finish and are kept. */
  async #carryOut(key: string, { steps }: Plan): Promise<Ending | undefined> {
    const waiting = new Set(steps);
    const running = new Map<PlanStep, Promise<[PlanStep, ChildResult]>>();
    const setbacksBefore = this.#setbacks.length;
    let halt: Ending | undefined;
    for (;;) {
      for (const step of waiting) {
        if (this.#setbacks.length > setbacksBefore || running.size >= this.#setup.concurrency) break;
        if (!step.dependsOn.every((id) => this.#finished.has(id))) continue;
        waiting.delete(step);
        running.set(step, this.#start(key, step));
      }
      if (running.size === 0) break;
      const [step, result] = await Promise.race(running.values());
      running.delete(step);
      const setback = setbackOf(result);
      if (setback) this.#setbacks.push(`Step "${step.id}" (${step.task}) ${setback}`);
      else this.#finished.set(step.id, { ...step, result: result.output ?? null });
      // A person refused more money or stopped the step, and a new plan must not get round that.
      if (result.stopReason === 'budget' || result.status === 'cancelled') halt = endingOf(result);
    }
    if (this.#setbacks.length > setbacksBefore) return halt;
    return { status: 'completed', stopReason: 'final_answer', output: this.#outputOf(steps) };
  }

  async #start(key: string, step: PlanStep): Promise<[PlanStep, ChildResult]> {
    const executor = this.#setup.executors.get(step.executor);
    const context = [...this.#finished.values()]
      .filter(({ id }) => step.dependsOn.includes(id))
      .map(({ id, task, result }) => ({ id, title: task, result }));
    const assignment = { id: step.id, title: step.task, context, notes: [`This is one step toward: ${this.#goal}`] };
    const agent = this.#setup.nameOf(executor ?? step.executor);
    const child = { agent, input: executor ? inputFor(executor, assignment) : null };
    return [step, await this.#turn.child(`${key}/${step.id}`, { ...child, inherited: handDown(this.#turn) })];
  }

  /** The result of the step that no other depends on, or of each by its id if there are several. */
  #outputOf(planned: readonly PlanStep[]): Json {
    const steps = planned.length > 0 ? planned : [...this.#finished.values()];
    const needed = new Set(steps.flatMap(({ dependsOn }) => dependsOn));
    const last = steps
      .filter(({ id }) => !needed.has(id))
      .map(({ id }): [string, Json] => [id, this.#finished.get(id)?.result ?? null]);
    return last.length === 1 ? (last[0]?.[1] ?? null) : Object.fromEntries(last);
  }
}

function setbackOf(result: ChildResult): string | undefined {
  const { status, output } = result;
  if (status !== 'completed') return `failed: ${troubleOf(result)}`;
  return isRecord(output) && typeof output.surprise === 'string' ? `met a surprise: ${output.surprise}` : undefined;
}

function failure(code: string, message: string): Ending {
  return { status: 'failed', stopReason: 'error', error: { code, message } };
}
