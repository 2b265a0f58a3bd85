import { AsyncLocalStorage } from 'node:async_hooks';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/client';
import { type Question, questionOf, type Reply } from './questions.js';

/** A call that takes its server's questions. */
export interface Asker {
  /** The internal id of its session. */
  session: string;
  /** The same for all sessions of one user in one tenant. */
  user: string;
  /** `withdrawn` aborts if the server stops waiting. */
  ask(question: Question, withdrawn: AbortSignal): Promise<Reply>;
}

type Elicitation = Parameters<typeof questionOf>[0];

/** How long a server may go on with a call that was given up, and so still ask about it. */
const LINGER_MS = 60_000;
/** Over streamable HTTP, a call's questions come on its own stream, which is read in the context that sent it. */
const sending = new AsyncLocalStorage<Asker>();

/**
 * Finds the call that a question belongs to, on a connection of the 2025 revisions. The question itself does not say,
 * and sessions of several users may share the connection, so a question that could be another user's is refused.
 */
export class Askers {
  readonly #underWay = new Set<Asker>();
  /** Those that wait for an answer. */
  readonly #asking = new Set<Asker>();
  /** By user, until when a call that was given up may still be running. */
  readonly #lingering = new Map<string, number>();

  async during<Value>(asker: Asker, call: () => Promise<Value>): Promise<Value> {
    this.#underWay.add(asker);
    try {
      return await sending.run(asker, call);
    } catch (error) {
      this.#forgetOld();
      if (!(error instanceof ProtocolError)) this.#lingering.set(asker.user, Date.now() + LINGER_MS);
      throw error;
    } finally {
      this.#underWay.delete(asker);
    }
  }

  async ask(elicitation: Elicitation, withdrawn: AbortSignal): Promise<Reply> {
    const asker = this.#find();
    if (!asker) {
      const message = 'The client cannot tell which call this question belongs to, so no one was asked.';
      throw new ProtocolError(ProtocolErrorCode.InvalidRequest, message);
    }
    this.#asking.add(asker);
    return asker.ask(questionOf(elicitation), withdrawn).finally(() => this.#asking.delete(asker));
  }

  #find(): Asker | undefined {
    const sender = sending.getStore();
    if (sender) return this.#underWay.has(sender) ? sender : undefined;
    this.#forgetOld();
    const askers = [...this.#underWay];
    if (new Set([...askers.map(({ user }) => user), ...this.#lingering.keys()]).size > 1) return undefined;
    // A call seldom asks twice at once. That guess is good enough to choose among the calls of one user.
    const working = askers.filter((asker) => !this.#asking.has(asker));
    const likely = working.length > 0 ? working : askers;
    return new Set(likely.map(({ session }) => session)).size === 1 ? likely.at(-1) : undefined;
  }

  #forgetOld(): void {
    for (const [user, until] of this.#lingering) if (until <= Date.now()) this.#lingering.delete(user);
  }
}
