import type { InputPart } from '../agent/input.js';
import type { Definition } from '../definition/definition.js';
import type { SessionState } from '../features/sessions/api.js';
import { PerdureError } from '../kernel/errors.js';
import { noUsage } from '../kernel/journal.js';
import { canonical } from '../kernel/json.js';
import { inputFor } from './input.js';
import type { Runner } from './runner.js';

export interface ConversationFlags {
  session?: string;
  agent?: string;
  budget?: string;
  user?: string;
  bind?: Record<string, string>;
  meta?: Record<string, string>;
  concurrencyKey?: string;
  priority?: number;
  by?: string;
}

const UNSTARTED = { seq: 0, usage: noUsage() };

/** The session of a `run` command, which the first message starts unless it is already stored. */
export class Conversation {
  readonly definition: Definition;
  /** How the session stood when it was last seen. Undefined until there is one. */
  state: SessionState | undefined;
  readonly #runner: Runner;
  readonly #flags: ConversationFlags;

  /** Checks that the agent could run, and stores nothing. */
  static async open(runner: Runner, fallback: Definition, flags: ConversationFlags): Promise<Conversation> {
    const { tenant } = runner;
    const state = flags.session === undefined ? undefined : await storedState(runner, flags.session, flags);
    const definition = state ? runner.definitionOf(state) : tenant.core.registry.get(flags.agent ?? fallback.name);
    await runner.ready([definition]);
    return new Conversation(runner, definition, state, flags);
  }

  private constructor(
    runner: Runner,
    definition: Definition,
    state: SessionState | undefined,
    flags: ConversationFlags,
  ) {
    this.definition = definition;
    this.state = state;
    this.#runner = runner;
    this.#flags = flags;
  }

  /** Delivers a message, and attends to the session until it settles. */
  async say(text: string, attachments: InputPart[]): Promise<SessionState> {
    const { tenant } = this.#runner;
    const input = inputFor(this.definition, text, attachments);
    const id = this.state?.id ?? (await this.#start(input));
    if (this.state) {
      await this.#runner.reserve([id]);
      await tenant.session(id).send(input, { by: this.#flags.by });
    }
    this.state = await this.#runner.attend(tenant.session(id), this.state ?? UNSTARTED);
    return this.state;
  }

  /** If another process has started the session meanwhile, this sets `state`, and the message is still to be sent. */
  async #start(input: unknown): Promise<string> {
    const { session: id, budget, bind, meta, concurrencyKey, priority, by, user = by } = this.#flags;
    const { tenant } = this.#runner;
    const { createSession } = await import('../features/sessions/start.js');
    const { isIdTaken } = await import('../features/sessions/create.js');
    const before = (uid: string): Promise<void> => tenant.core.reserve([uid]);
    const creation = await createSession(
      tenant.scope,
      this.definition,
      input,
      { id, budget, bind, metadata: meta, concurrencyKey, priority, by, user },
      { before },
    ).catch((error) => {
      if (!isIdTaken(error)) throw error;
    });
    if (creation?.created) return creation.session.id;
    this.state = await storedState(this.#runner, id ?? '', { ...this.#flags, agent: this.definition.name });
    if (this.state) return this.state.id;
    throw new PerdureError('conflict', `Session "${id}" was deleted as it was being started. Run the command again.`);
  }
}

/** The session, if there is one. Flags that only a new session could honour are refused rather than ignored. */
async function storedState(
  { tenant }: Runner,
  id: string,
  { agent, budget, user, bind, meta, concurrencyKey, priority }: ConversationFlags,
): Promise<SessionState | undefined> {
  const row = await tenant.core.store.find(tenant.name, id);
  if (!row) return undefined;
  const refused = (why: string): PerdureError =>
    new PerdureError('conflict', `Session "${id}" ${why}. Leave the flag out, or name a new session.`);
  if (agent !== undefined && agent !== row.harness && tenant.core.registry.find(row.harness)?.name !== agent)
    throw refused(`belongs to "${row.harness}", not to --agent ${agent}`);
  if (budget !== undefined && ![row.settings.inherited.budgets].flat().includes(budget))
    throw refused(`was not started with --budget ${budget}`);
  if (user !== undefined && user !== row.settings.own.user) throw refused(`was not started with --user ${user}`);
  if (bind !== undefined && canonical(bind) !== canonical(row.settings.inherited.bound))
    throw refused('was not started with these --bind values');
  if (meta !== undefined && canonical(meta) !== canonical(row.settings.inherited.metadata))
    throw refused('was not started with these --meta values');
  const state = await tenant.session(id).state();
  if (concurrencyKey !== undefined && concurrencyKey !== state.concurrencyKey)
    throw refused(`was not started with --concurrency-key ${concurrencyKey}`);
  if (priority !== undefined && priority !== (state.priority ?? 0))
    throw refused(`was not started with --priority ${priority}`);
  return state;
}
