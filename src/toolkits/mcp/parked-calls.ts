import type { CallToolResult } from '@modelcontextprotocol/client';
import { PerdureError } from '../../kernel/errors.js';
import type { Effect } from '../../kernel/step.js';
import type { ToolCall } from '../../tool/tool.js';
import { handOver, LOOK_MS, noteKey, repliesIn, reportOn } from './handover.js';
import { ANSWER_MS, type Asked, type OpenCall } from './open-call.js';
import type { Question, Reply } from './questions.js';

/** What an open call comes to next: its result, or a question on which it is parked. */
export type Next = { result: CallToolResult } | { question: Question; id: string };

type Parked = { open: OpenCall<CallToolResult>; asked: Asked; call: ToolCall; since: number };

const MOST_PARKED = 1000;
const TOO_LATE = { type: 'text', text: '[The server ended the call before the answer to its question came.]' } as const;

/** The calls to one server that this process keeps open while their sessions wait for an answer. */
export class ParkedCalls {
  readonly #subject: string;
  /** By the key of the note that each would get, oldest first. */
  readonly #parked = new Map<string, Parked>();
  #looking: NodeJS.Timeout | undefined;

  constructor(subject: string) {
    this.#subject = subject;
  }

  /** Follows a call to its result, or parks it at its next question. */
  async follow(open: Parked['open'], call: ToolCall, signal = call.signal): Promise<Next> {
    const wasLate = open.ended;
    const next = await open.next(signal);
    if ('result' in next)
      return wasLate ? { result: { ...next.result, content: [TOO_LATE, ...next.result.content] } } : next;
    const { id, question } = next.asked;
    this.#parked.set(noteKey(call, id), { open, asked: next.asked, call, since: Date.now() });
    for (const key of this.#parked.keys()) {
      if (this.#parked.size <= MOST_PARKED) break;
      this.#take(key)?.open.cancel(new Error('Too many calls are waiting for an answer.'));
    }
    this.#keepLooking();
    return { question, id };
  }

  /** Hands a reply to the call that waits for it. Undefined if the call is to be made anew, which its effect allows. */
  async answer(id: string, reply: Reply, effect: Effect, call: ToolCall): Promise<Next | undefined> {
    const parked = this.#take(noteKey(call, id));
    parked?.asked.reply(reply);
    if (parked && (effect === 'unsafe' || !parked.open.ended)) return this.follow(parked.open, call);
    if (effect !== 'unsafe') return undefined;
    const next = await handOver<Next>(call, id, reply);
    if (next) return next;
    const cause = 'asked a question in the middle of the call, and the worker that held the call has gone';
    throw new PerdureError('outcome_unknown', `${this.#subject} ${cause}.`);
  }

  close(): void {
    clearTimeout(this.#looking);
    this.#looking = undefined;
    for (const key of this.#parked.keys()) this.#take(key)?.open.cancel(new Error('The worker is stopping.'));
  }

  #take(key: string): Parked | undefined {
    const parked = this.#parked.get(key);
    this.#parked.delete(key);
    return parked;
  }

  /** Any worker may take the session when its answer comes, and it then leaves the reply in the store. */
  #keepLooking(): void {
    const waiting = [...this.#parked.values()].filter(({ since }) => Date.now() - since < ANSWER_MS);
    if (this.#looking || waiting.length === 0) return;
    this.#looking = setTimeout(async () => {
      for (const database of new Set(waiting.map(({ call }) => call.database))) {
        for (const [key, reply] of await repliesIn(database).catch(() => [])) this.#answerForOther(key, reply);
      }
      this.#looking = undefined;
      this.#keepLooking();
    }, LOOK_MS).unref();
  }

  #answerForOther(key: string, reply: Reply): void {
    const parked = this.#take(key);
    if (!parked) return;
    const { open, asked, call } = parked;
    asked.reply(reply);
    void reportOn(call, asked.id, (signal) => this.follow(open, call, signal));
  }
}
