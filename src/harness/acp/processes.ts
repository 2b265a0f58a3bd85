import { randomUUID } from 'node:crypto';
import { Assistant, type Launch, loadSdk } from './assistant.js';

type Owner = { tenant: string; sessionId: string };

/** The assistants that run on this worker, and those of them that wait for a person while their sessions are parked. */
export class Processes {
  readonly #holdMs: number;
  readonly #running = new Map<string, Assistant>();
  readonly #held = new Map<string, { assistant: Assistant; ticket: string; timer: NodeJS.Timeout }>();

  constructor(holdMs: number) {
    this.#holdMs = holdMs;
  }

  /** A process that was cut off may still be stopping, and two must not work in one folder. */
  async start(owner: Owner, launch: Launch): Promise<Assistant> {
    const name = nameOf(owner);
    await this.#running.get(name)?.stop();
    const assistant = new Assistant(await loadSdk(), launch);
    this.#running.set(name, assistant);
    void assistant.exited.then(() => this.#running.get(name) === assistant && this.#running.delete(name));
    return assistant;
  }

  /** Keeps an assistant that has asked for permission, for a while. The ticket names it and this very prompt. */
  hold(owner: Owner, assistant: Assistant): string {
    const ticket = randomUUID();
    const timer = setTimeout(() => void this.take(owner), this.#holdMs).unref();
    this.#held.set(nameOf(owner), { assistant, ticket, timer });
    return ticket;
  }

  /** Gives back the assistant that `ticket` names, if it is here and alive. Any other of the session's is stopped. */
  async take(owner: Owner, ticket?: string): Promise<Assistant | undefined> {
    const held = this.#held.get(nameOf(owner));
    this.#held.delete(nameOf(owner));
    clearTimeout(held?.timer);
    if (held && held.ticket === ticket && held.assistant.alive) return held.assistant;
    await held?.assistant.stop();
    return undefined;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#running.values()].map((assistant) => assistant.stop()));
  }
}

function nameOf({ tenant, sessionId }: Owner): string {
  return JSON.stringify([tenant, sessionId]);
}
