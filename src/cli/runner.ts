import type { Tenant } from '../api/tenant.js';
import type { Definition } from '../definition/definition.js';
import type { Session, SessionState } from '../features/sessions/api.js';
import { awaitedKeyOf } from '../features/sessions/queued.js';
import { isLasting, isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import { leasedForMs } from '../store/sessions/leases.js';
import type { AgentFile } from './agent-file.js';
import { commandLine } from './command-line.js';
import { EXIT, exitStatusOf } from './exit.js';
import type { Globals } from './flags.js';
import { rejectWhenStuck, throwIfStuck } from './hold-watch.js';
import { watchInterrupts } from './interrupt.js';
import { onModelWarning, warningText } from './model-warnings.js';
import { withRuntime } from './open.js';
import { note, print, printJson, warn } from './output.js';
import { Asker } from './terminal/ask.js';
import { Progress } from './terminal/progress.js';
import { Screen } from './terminal/screen.js';
import { endingLines, openRequestLines, outputText } from './terminal/summary.js';
import { duration, oneLine, printable } from './text.js';

// Enough to hold the start of any call that is still open.
const RECALLED_EVENTS = 100;

export interface RunnerOptions {
  path: string;
  file: AgentFile;
  /** Who answers at the terminal. */
  by: string | undefined;
  create?: boolean;
}

/** Opens a runtime that works only on the sessions that `use` attends to. */
export function withRunner(
  globals: Globals,
  options: RunnerOptions,
  use: (runner: Runner) => Promise<void>,
): Promise<void> {
  const { agents, config } = options.file;
  // The commands that are printed do not load the agent file, so they have to name its store.
  if (!process.env.PERDURE_DB) globals.db ??= config.db;
  const worker = { ...(typeof config.worker === 'object' && config.worker), onDemand: true };
  const open = { onError: warnUnlessFatal, ...config, agents, worker, create: options.create };
  return withRuntime(globals, open, async (tenant) => {
    const runner = new Runner(globals, options, tenant);
    onModelWarning(tenant.core, (warning) => runner.screen.warn(warningText(warning)));
    try {
      await use(runner);
    } catch (error) {
      await runner.breakOff(error);
    }
  });
}

/** Runs sessions until they settle, showing their progress and putting their requests to whoever is there. */
export class Runner {
  readonly tenant: Tenant;
  readonly screen: Screen;
  readonly interrupt = watchInterrupts();
  readonly #globals: Globals;
  readonly #options: RunnerOptions;
  readonly #reserved = new Set<string>();
  readonly #attended = new Map<string, Session>();

  constructor(globals: Globals, options: RunnerOptions, tenant: Tenant) {
    this.tenant = tenant;
    this.screen = new Screen(globals);
    this.#globals = globals;
    this.#options = options;
  }

  /** The agent that a stored session needs. */
  definitionOf({ id, agent }: SessionState): Definition {
    const definition = this.tenant.core.registry.find(agent);
    if (definition) return definition;
    throw new PerdureError(
      'not_found',
      `Session "${id}" belongs to "${agent}", which ${this.#options.path} does not export. Name the file that does.`,
    );
  }

  /** Rejects if an agent or one of its children could not run, as when a key is missing. */
  async ready(definitions: Iterable<Definition>): Promise<void> {
    const all = new Set(definitions);
    for (const definition of all) {
      await definition.ready?.(this.tenant.core.services);
      for (const member of definition.members ?? []) all.add(member);
    }
  }

  /** Keeps sessions from other workers while the command runs, so that it is this file's code that runs them. */
  async reserve(ids: readonly string[]): Promise<void> {
    const { core, name } = this.tenant;
    const fresh = ids.filter((id) => !this.#reserved.has(id));
    for (const id of fresh) this.#reserved.add(id);
    const rows = await Promise.all(fresh.map((id) => core.store.find(name, id)));
    if (fresh.length > 0) await core.reserve(rows.flatMap((row) => row?.root ?? []));
  }

  /** Waits for a session to settle, and shows nothing of it. */
  async settle(session: Session): Promise<SessionState> {
    if (!this.#attended.has(session.id)) {
      await this.reserve([session.id]);
      await this.#mentionDelay(session.id);
    }
    this.#attended.set(session.id, session);
    const over = new AbortController();
    const signal = AbortSignal.any([this.interrupt.signal, over.signal]);
    // A session that is held for a tool's switch counts as settled, but no answer would carry it on.
    const settled = session.settled({ signal }).then((state) => {
      if (state.requests.length === 0) throwIfStuck(state);
      return state;
    });
    const waits = [settled, rejectWhenStuck(session, signal)];
    return Promise.race(waits).finally(() => over.abort());
  }

  /** Shows all that follows `from`, until the session ends or needs someone who is not here. */
  async attend(session: Session, from: Pick<SessionState, 'seq' | 'usage'>): Promise<SessionState> {
    const asker = isInteractive(this.#globals) ? new Asker(this.screen, this.interrupt) : undefined;
    for (let state = await this.#follow(session, from); ; state = await this.#follow(session, state)) {
      const [request] = state.requests;
      const answer = request && (await asker?.ask(request));
      if (!answer) return state;
      this.screen.line();
      await session.answer(request.id, { ...answer, by: this.#options.by }).catch((error) => {
        // Someone else may have answered while the prompt was open, or the request refuses this edit or this approver.
        if (!isPerdureError(error) || !['conflict', 'invalid_input', 'forbidden'].includes(error.code)) throw error;
        warn(error.message);
      });
    }
  }

  /** Prints the outcome of the command's one session, and sets the exit status. */
  conclude(state: SessionState): void {
    const output = outputText(state.output);
    if (this.#globals.json) printJson(state);
    // A pipe gets the answer exactly.
    else if (this.screen.mode === 'plain' && output) print(process.stdout.isTTY ? printable(output) : output);
    this.summarise(state);
    process.exitCode = exitStatusOf(state.status);
  }

  summarise(state: SessionState): void {
    const { screen } = this;
    const lines = openRequestLines(this.#globals, state, screen.paint);
    if (state.status === 'waiting')
      lines.push(
        '',
        `${state.held ? 'Once the code is mended, or after an answer' : 'Then carry on with'}: ${screen.paint.cyan(this.#resumeCommand(state.id))}`,
      );
    if (state.status === 'failed' && state.error?.code === 'transient')
      lines.push(`Once it is back: ${screen.paint.cyan(commandLine(this.#globals, 'retry', [state.id]))}`);
    for (const line of [...lines, ...endingLines(state, screen.paint)]) screen.line(line);
  }

  /** After Ctrl-C or an error, says how to carry on. An error is thrown again. */
  async breakOff(error: unknown): Promise<void> {
    const sessions = [...this.#attended.values()];
    const [only] = sessions.length === 1 ? sessions : [];
    const interrupted = this.interrupt.signal.aborted;
    const saved = `All that was done is saved. Carry on with: ${this.#resumeCommand(only?.id)}`;
    this.screen.hideStatus();
    if (!interrupted) {
      if (sessions.length === 0 || !isPerdureError(error)) throw error;
      throw new PerdureError(error.code, `${error.message}\nCarry on with: ${this.#resumeCommand(only?.id)}`, {
        cause: error,
      });
    }
    const states = await Promise.all(sessions.map((session) => session.state()));
    const unfinished = states.some(({ status }) => status === 'running' || status === 'waiting');
    note(unfinished ? `\nInterrupted. ${saved}` : 'Interrupted.');
    if (this.#globals.json) printJson(only ? states[0] : states);
    process.exitCode = EXIT.interrupted;
  }

  async #follow(session: Session, from: Pick<SessionState, 'seq' | 'usage'>): Promise<SessionState> {
    if (this.screen.mode === 'quiet') return this.settle(session);
    const progress = new Progress(this.screen, from.usage);
    const settled = new AbortController();
    let seen = Math.max(0, from.seq - RECALLED_EVENTS);
    const show = async (follow: boolean, signal?: AbortSignal): Promise<void> => {
      for await (const event of session.events({ after: seen, follow, signal })) {
        if (event.seq > from.seq) progress.show(event);
        else progress.recall(event);
        seen = event.seq;
      }
    };
    this.screen.showStatus(() => progress.status());
    try {
      const [state] = await Promise.all([
        this.settle(session).finally(() => settled.abort()),
        show(true, settled.signal),
      ]);
      await show(false);
      return state;
    } finally {
      this.screen.hideStatus();
    }
  }

  /** Says why a session cannot run at once, since the command would otherwise seem to hang. */
  async #mentionDelay(id: string): Promise<void> {
    const { store } = this.tenant.core;
    const row = await store.find(this.tenant.name, id);
    if (!row) return;
    const awaited = await awaitedKeyOf(store, row);
    if (awaited)
      return note(
        `${oneLine(id)} waits for its concurrency key "${oneLine(awaited.key)}". The turns ahead of it must end first, and may need a worker or an answer. Waiting…`,
      );
    const leftMs = await leasedForMs(store.database, row.root);
    if (leftMs > 0)
      note(`Another worker holds ${oneLine(id)}. If it has died, its lease runs out in ${duration(leftMs)}. Waiting…`);
  }

  #resumeCommand(id: string | undefined): string {
    return commandLine(this.#globals, 'resume', id === undefined ? [this.#options.path] : [this.#options.path, id]);
  }
}

/** Whether a person can be asked. */
export function isInteractive({ json }: Globals): boolean {
  return !json && Boolean(process.stdin.isTTY && process.stdout.isTTY);
}

/** An error that ends the command is printed then, and once is enough. */
function warnUnlessFatal(error: unknown): void {
  if (!isLasting(error)) warn(messageOf(error));
}
