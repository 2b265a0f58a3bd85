import { Command, type StateSnapshot } from '@langchain/langgraph';
import { type Answer, type HarnessTurn, messageOf, type Question, toJson } from '../adapter.js';
import type { Notes } from './notes.js';
import type { GraphState } from './state.js';

export type Breakpoints = { interruptBefore?: unknown; interruptAfter?: unknown };

/** Turns a graph's interrupts and breakpoints into requests. */
export class Pauses {
  readonly #turn: HarnessTurn<GraphState>;
  readonly #notes: Notes;
  readonly #breakpoints: Breakpoints;
  readonly #answers = new Map<string, Promise<Answer>>();

  constructor(turn: HarnessTurn<GraphState>, notes: Notes, breakpoints: Breakpoints) {
    this.#turn = turn;
    this.#notes = notes;
    this.#breakpoints = breakpoints;
  }

  /** Asks about whatever the graph has stopped for, and gives the input that lets it go on. */
  async resumption({ tasks, next }: StateSnapshot, stopped: boolean): Promise<Command | null> {
    const replies = tasks.flatMap(({ name, interrupts }) =>
      interrupts.map(async ({ id = '', value }) => [id, await this.#reply(name, id, value)]),
    );
    if (replies.length > 0) return new Command({ resume: Object.fromEntries(await Promise.all(replies)) });

    const { latest, asked } = this.#turn.state;
    const key = `breakpoint:${latest}`;
    const atBreakpoint = stopped || (asked === undefined ? this.#mayBreakBefore(next) : asked === key);
    if (next.length === 0 || !atBreakpoint) return null;
    const tool = next.join(', ');
    const question: Question = { kind: 'approval', tool, args: null, message: `The graph paused before "${tool}".` };
    if ((await this.#ask(key, question)).decision === 'approve') return null;
    return this.#turn.end({ status: 'cancelled', stopReason: 'interrupted' });
  }

  /** An answer did not fit its interrupt's schema. LangGraph leaves that interrupt open, so it is to be asked again. */
  misfit({ tasks }: StateSnapshot, error: unknown): void {
    const ids = tasks.flatMap((task) => (task.error ? task.interrupts.flatMap(({ id }) => id ?? []) : []));
    if (ids.length === 0) throw error;
    const misfits = { ...this.#notes.now.misfits };
    for (const id of ids) misfits[id] = [...(misfits[id] ?? []), messageOf(error)];
    this.#notes.add({ misfits });
  }

  async #reply(node: string, id: string, value: unknown): Promise<unknown> {
    const misfits = this.#notes.now.misfits?.[id] ?? [];
    const again = misfits.length > 0;
    const words = typeof value === 'string' ? value : `The node "${node}" needs an answer.`;
    const message = again ? `${words} The last answer did not fit: ${misfits.at(-1)}` : words;
    const key = again ? `interrupt${misfits.length + 1}:${id}` : `interrupt:${id}`;
    const answer = await this.#ask(key, { kind: 'question', args: toJson(value) ?? null, message });
    return answer.value ?? null;
  }

  /** Resuming passes a breakpoint, so after a crash it must be asked about first. */
  #mayBreakBefore(next: readonly string[]): boolean {
    const { interruptBefore, interruptAfter } = this.#breakpoints;
    const [before, after] = [interruptBefore, interruptAfter].map((nodes) => [nodes ?? []].flat());
    return Boolean(after?.length || before?.some((node) => node === '*' || next.includes(String(node))));
  }

  #ask(key: string, question: Question): Promise<Answer> {
    const answer = this.#answers.get(key) ?? this.#turn.ask(key, question);
    this.#answers.set(key, answer);
    return answer;
  }
}
