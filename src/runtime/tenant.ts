import type { Definition } from '../definition/definition.js';
import type { Request } from '../kernel/events.js';
import type { SessionRow } from '../kernel/store.js';
import type { Memory } from '../memory/api.js';
import type { Prompts } from '../prompts/api.js';
import type { SessionFiles } from '../sandbox/workspace/session-files.js';
import { recordAction } from '../store/actions.js';
import { exportTrees } from '../store/archive/export.js';
import { rootsOf } from '../store/sessions/trees.js';
import type { Board } from '../team/board/api.js';
import type { Schedules } from '../team/schedule/api.js';
import type { Cost } from '../trace/cost.js';
import type { ExactRequest } from '../trace/request-change.js';
import type { Trace, TraceOptions } from '../trace/span.js';
import {
  acceptChoice,
  acceptId,
  acceptInput,
  acceptName,
  acceptOptions,
  acceptText,
  acceptTime,
  acceptUser,
  invalid,
} from './accept.js';
import type { CheckReport, ListOptions, Page, PageOptions, Session, SessionState, StartOptions } from './api.js';
import { Audit } from './audit.js';
import { boardNames, LocalBoard } from './board.js';
import { acceptCaps, TenantBudgets } from './budgets.js';
import type { Core } from './core.js';
import { costOf } from './cost.js';
import { type Creation, createOnce, type Extras, newRoot } from './create.js';
import type { Evals } from './evals/api.js';
import { EvalRuns } from './evals/runs.js';
import { diffSessions, familyOf, type SessionDiff, type SessionTree } from './family.js';
import { withInheritedSummary } from './fork.js';
import { guardSettings } from './guards.js';
import type { Imported, ImportOptions } from './import.js';
import type { ImportSource } from './import-source.js';
import { paged } from './paging.js';
import { checkPriced } from './priced.js';
import { LocalPrompts } from './prompts.js';
import { type PruneOptions, pruneSessions, type Removal, removeSession } from './remove.js';
import { LocalSchedules } from './schedules.js';
import { LocalSession } from './session.js';
import { stateOf } from './state.js';
import { Switches } from './switches.js';

export const DEFAULT_TENANT = 'default';
export const STATUSES = ['running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'] as const;

/** One tenant's sessions and budgets. Nothing reached from here belongs to another. */
export class Tenant {
  readonly name: string;
  readonly budgets: TenantBudgets;
  readonly schedules: Schedules;
  readonly prompts: Prompts;
  readonly switches: Switches;
  readonly audit: Audit;
  readonly evals: Evals;
  /** @internal */
  readonly core: Core;

  /** @internal */
  constructor(core: Core, name: string) {
    this.name = acceptName('tenant', name);
    this.core = core;
    this.budgets = new TenantBudgets(core, name);
    this.schedules = new LocalSchedules(core, name);
    this.prompts = new LocalPrompts(core, name);
    this.switches = new Switches(core, name);
    this.audit = new Audit(core, name);
    this.evals = new EvalRuns(core, name);
  }

  /** Starts a session, and resolves once its input is on disk. Any worker that has the agent may run it. */
  async start(agent: string | Definition, input?: unknown, options: StartOptions = {}): Promise<Session> {
    acceptOptions('start', options, ['id', 'budget', 'user', 'bind', 'by']);
    return this.session((await this.create(agent, input, options)).session.id);
  }

  /** A handle on a session. Whether it exists shows when the handle is used. */
  session(id: string): Session {
    return new LocalSession(this.core, this.name, id);
  }

  /** A handle on a standing board. Whether it exists shows when the handle is used. */
  board(name: string): Board {
    return new LocalBoard(this.core, this.name, name);
  }

  /** The names of the standing boards. */
  boards(): Promise<string[]> {
    return boardNames(this.core, this.name);
  }

  /** Long-term memory. A scope is any name; an agent keeps a user's in `user:NAME`. */
  memory(scope: string): Memory {
    return this.core.services.memory(this.name, scope);
  }

  /** Sessions that are no one's child, newest first. */
  async sessions(options: ListOptions = {}): Promise<Page<SessionState>> {
    acceptOptions('sessions', options, ['status', 'agent', 'since', 'until', 'search', 'limit', 'cursor']);
    const { core } = this;
    const { status, agent, search } = options;
    const filter = {
      tenant: this.name,
      status: status === undefined ? undefined : acceptChoice('status', status, STATUSES),
      agent: agent === undefined ? undefined : acceptId(core, 'agent', agent),
      search: search ? acceptId(core, 'search', `_${search}`).slice(1) : undefined,
      since: acceptTime('since', options.since),
      until: acceptTime('until', options.until),
    };
    const page = await paged(
      options,
      (limit, after) => core.catalog.sessions({ ...filter, limit, after }),
      (row) => [row.createdAt, row.uid],
    );
    const rows = await Promise.all(page.items.map((row) => withInheritedSummary(core, row)));
    return { items: await Promise.all(rows.map((row) => stateOf(core, row))), next: page.next };
  }

  /** All that people have yet to answer, oldest first. */
  async requests(options: PageOptions = {}): Promise<Page<Request>> {
    acceptOptions('requests', options, ['limit', 'cursor']);
    const page = await paged(
      options,
      (limit, after) => this.core.catalog.requestsOfTenant(this.name, limit, after),
      (row) => row.position,
    );
    return { items: page.items.map(({ request }) => request), next: page.next };
  }

  /** Replays every unfinished session against this runtime's agents, and names those that would be held. Nothing runs or is written. */
  async check(
    options: { signal?: AbortSignal; onProgress?(progress: { checked: number; total: number }): void } = {},
  ): Promise<CheckReport> {
    acceptOptions('check', options, ['signal', 'onProgress']);
    const { checkSessions } = await import('./check.js');
    return checkSessions(this.core, this.name, options);
  }

  /** A session's whole family: its ancestors, and all of their forks and children. */
  async tree(id: string): Promise<SessionTree> {
    return familyOf(this.core, await this.#row(id));
  }

  /** What a session and its descendants have spent, by role, model and agent. What a fork inherits is left out. */
  async cost(id: string): Promise<Cost> {
    return costOf(this.core, await this.#row(id));
  }

  /** A session's turns as a tree of model calls, tools, guardrails, waits and children. */
  async trace(id: string, options: TraceOptions = {}): Promise<Trace> {
    acceptOptions('trace', options, ['valueChars']);
    const { traceOf } = await import('./trace.js');
    return traceOf(this.core, await this.#row(id), options);
  }

  /** What the model was sent in the call that event `seq` belongs to, rebuilt from the log. */
  async modelRequest(id: string, seq: number): Promise<ExactRequest> {
    const { exactRequest } = await import('./exact-request.js');
    return exactRequest(this.core, await this.#row(id), seq);
  }

  /** Where two sessions part, and what each has done since. */
  async diff(id: string, otherId: string): Promise<SessionDiff> {
    return diffSessions(this.core, await this.#row(id), await this.#row(otherId));
  }

  /** A session's workspace, now or as it was at an event. */
  async files(id: string, options: { at?: number } = {}): Promise<SessionFiles> {
    acceptOptions('files', options, ['at']);
    const { SessionFiles } = await import('../sandbox/workspace/session-files.js');
    return SessionFiles.at(this.core.store, await this.#row(id), options.at);
  }

  /** These sessions, or all, each with its whole tree of children, as lines of JSON. */
  async *export(ids?: readonly string[]): AsyncGenerator<string> {
    const { store } = this.core;
    if (ids !== undefined && !Array.isArray(ids)) throw invalid('export() takes a list of session ids.');
    const named = ids && (await Promise.all(ids.map((id) => this.#row(id))));
    yield* exportTrees(store, named ? new Set(named.map(({ root }) => root)) : rootsOf(store.database, this.name));
  }

  /** Reads an export, or Chat Completions transcripts. If any of it is refused, none is stored. */
  async import(source: ImportSource, options: ImportOptions = {}): Promise<Imported> {
    acceptOptions('import', options, ['agent', 'id', 'by']);
    const { importSessions } = await import('./import.js');
    return this.#recorded('sessions.imported', options.by, () => importSessions(this.core, this.name, source, options));
  }

  /** Removes a session with its children. Its forks keep their history. One that is unfinished needs `force`. */
  async remove(id: string, options: { force?: boolean; by?: string } = {}): Promise<Removal> {
    acceptOptions('remove', options, ['force', 'by']);
    const row = await this.#row(id);
    return this.#recorded('sessions.removed', options.by, () => removeSession(this.core, row, options.force === true));
  }

  /** Removes the finished sessions that have not changed for some time. */
  async prune(options: PruneOptions): Promise<Removal> {
    acceptOptions('prune', options, ['olderThan', 'dryRun', 'by']);
    const prune = (): Promise<Removal> => pruneSessions(this.core, this.name, options);
    return options.dryRun ? prune() : this.#recorded('sessions.pruned', options.by, prune);
  }

  /** Does an operator's deed, and puts its result in the audit. */
  async #recorded<Result extends object>(type: string, who: unknown, deed: () => Promise<Result>): Promise<Result> {
    const by = acceptText(this.core, 'by', who);
    const result = await deed();
    await recordAction(this.core.store.database, this.name, { type, by, args: result });
    return result;
  }

  #row(id: string): Promise<SessionRow> {
    return new LocalSession(this.core, this.name, id).row();
  }

  /** @internal As `start`, but it also tells whether the session is new. */
  async create(
    agent: string | Definition,
    given: unknown,
    { id, budget, user, by, bind }: StartOptions,
    { face, inherited = {}, before }: Extras = {},
  ): Promise<Creation> {
    const { core } = this;
    const name = core.registry.nameOf(agent);
    const input = await acceptInput(core, name, given);
    const mail = {
      id: face?.mailId ?? 'start',
      body: { kind: 'message', input, by: acceptText(core, 'by', by) },
    } as const;
    const session = newRoot(core, this.name, name, id, { input, user, budget, bind });
    session.settings.inherited = { ...guardSettings(core, name, bind), ...inherited };
    if (user !== undefined) session.settings.own.user = acceptUser(core, user);
    if (face) session.settings.own.face = face.name;
    await checkPriced(core, session, budget);
    if (typeof budget === 'string') session.settings.inherited.budgets = [(await this.budgets.get(budget)).name];
    else if (budget !== undefined) {
      const own = `session:${session.uid}`;
      // The cap goes in first, so that the session is never without it.
      if (!(await core.store.find(this.name, session.id))) await core.budgets.set(this.name, own, acceptCaps(budget));
      session.settings.inherited.budgets = [own];
    }
    return createOnce(core, session, [mail], before);
  }
}
