import { AsyncLocalStorage } from 'node:async_hooks';
import { ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/client';
import { type Question, questionOf, type Reply } from './questions.js';

/** A call that takes its server's questions. */
export interface Asker {
  /** The internal id of its session. */
  session: string;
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
 * and sessions of several users may share the connection, so a question that could be another session's is refused.
 */
export class Askers {
  readonly #underWay = new Set<Asker>();
  /** By session, until when a call that was given up may still be running. */
  readonly #lingering = new Map<string, number>();

  async during<Value>(asker: Asker, call: () => Promise<Value>): Promise<Value> {
    this.#underWay.add(asker);
    try {
      return await sending.run(asker, call);
    } catch (error) {
      this.#forgetOld();
      if (!(error instanceof ProtocolError)) this.#lingering.set(asker.session, Date.now() + LINGER_MS);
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
    return asker.ask(questionOf(elicitation), withdrawn);
  }

  #find(): Asker | undefined {
    const sender = sending.getStore();
    if (sender) return this.#underWay.has(sender) ? sender : undefined;
    this.#forgetOld();
    const askers = [...this.#underWay];
    const sessions = new Set([...askers.map(({ session }) => session), ...this.#lingering.keys()]);
    return sessions.size === 1 ? askers.at(-1) : undefined;
  }

  #forgetOld(): void {
    for (const [session, until] of this.#lingering) if (until <= Date.now()) this.#lingering.delete(session);
  }
}
