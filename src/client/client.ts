import type { Request } from '../kernel/events.js';
import type { Memory } from '../memory/api.js';
import type { Prompts } from '../prompts/api.js';
import type {
  CheckReport,
  ListOptions,
  Page,
  PageOptions,
  Session,
  SessionState,
  StartOptions,
} from '../runtime/api.js';
import type { Evals } from '../runtime/evals/api.js';
import type { SessionDiff, SessionTree } from '../runtime/family.js';
import type { Imported, ImportOptions } from '../runtime/import.js';
import type { PruneOptions, Removal } from '../runtime/remove.js';
import type { Spend, SpendOptions } from '../runtime/spend.js';
import type { Role } from '../store/keys.js';
import type { Board } from '../team/board/api.js';
import type { Schedules } from '../team/schedule/api.js';
import type { Cost } from '../trace/cost.js';
import type { ExactRequest } from '../trace/request-change.js';
import type { Trace, TraceOptions } from '../trace/span.js';
import { download, upload } from './archive.js';
import { RemoteAudit } from './audit.js';
import { RemoteBoard } from './board.js';
import { RemoteBudgets } from './budgets.js';
import { RemoteEvals } from './evals.js';
import { type ClientOptions, Http, type RequestOptions, randomId, segment } from './http.js';
import { RemoteKeys } from './keys.js';
import { RemoteMemory } from './memory.js';
import { RemotePrompts } from './prompts.js';
import { RemoteSchedules } from './schedules.js';
import { RemoteSession } from './session.js';
import { RemoteSwitches } from './switches.js';

// As long as Node's `fetch` will wait for an answer.
const PRUNE_TIMEOUT_MS = 300_000;

export interface AgentInfo {
  name: string;
  kind: string;
  description?: string;
  /** The JSON Schema of its input, if it has one. */
  input?: unknown;
}

/** One tenant's sessions on a server, with the methods that a runtime has. A feature is a file in this folder, and a field here. */
export class Client {
  readonly keys: RemoteKeys;
  readonly schedules: Schedules;
  readonly prompts: Prompts;
  readonly budgets: RemoteBudgets;
  readonly switches: RemoteSwitches;
  readonly audit: RemoteAudit;
  readonly evals: Evals;
  readonly #http: Http;

  constructor(options: ClientOptions) {
    this.#http = new Http(options);
    this.keys = new RemoteKeys(this.#http);
    this.schedules = new RemoteSchedules(this.#http);
    this.prompts = new RemotePrompts(this.#http);
    this.budgets = new RemoteBudgets(this.#http);
    this.switches = new RemoteSwitches(this.#http);
    this.audit = new RemoteAudit(this.#http);
    this.evals = new RemoteEvals(this.#http);
  }

  /** Starts a session, and resolves once its input is on disk. */
  async start(agent: string, input?: unknown, options: StartOptions = {}): Promise<Session> {
    const { id = `s-${randomId()}` } = options;
    // The options go as they are, so that the server refuses a misspelt one.
    const body = { ...options, agent, input: input ?? null, id };
    await this.request('POST', '/v1/sessions', { body, idempotent: true });
    return this.session(id);
  }

  /** A handle on a session. Whether it exists shows when the handle is used. */
  session(id: string): Session {
    return new RemoteSession(this.#http, id);
  }

  /** A handle on a standing board. Whether it exists shows when the handle is used. */
  board(name: string): Board {
    return new RemoteBoard(this.#http, name);
  }

  /** The names of the standing boards. */
  async boards(): Promise<string[]> {
    return (await this.request<{ boards: string[] }>('GET', '/v1/boards')).boards;
  }

  /** One scope of long-term memory. */
  memory(scope: string): Memory {
    return new RemoteMemory(this.#http, scope);
  }

  /** Sessions that are no one's child, newest first. */
  sessions(options: ListOptions = {}): Promise<Page<SessionState>> {
    return this.#page('sessions', options);
  }

  /** All that people have yet to answer, oldest first. */
  requests(options: PageOptions = {}): Promise<Page<Request>> {
    return this.#page('requests', options);
  }

  /** Replays every unfinished session against the server's code, and names those that it would hold. Nothing runs. */
  check(): Promise<CheckReport> {
    return this.request('GET', '/v1/check');
  }

  /** A session's whole family: its ancestors, and all of their forks and children. */
  async tree(id: string): Promise<SessionTree> {
    return this.request('GET', `/v1/sessions/${segment(id)}/tree`);
  }

  /** What a session and its descendants have spent, by role, model and agent. */
  async cost(id: string): Promise<Cost> {
    return this.request('GET', `/v1/sessions/${segment(id)}/cost`);
  }

  /** What the tenant has spent on models, by the hour or the day. */
  spend(options: SpendOptions = {}): Promise<Spend> {
    return this.request('GET', '/v1/spend', { query: options });
  }

  /** A session's turns as a tree of model calls, tools, guardrails, waits and children. */
  async trace(id: string, options: TraceOptions = {}): Promise<Trace> {
    return this.request('GET', `/v1/sessions/${segment(id)}/trace`, { query: options });
  }

  /** What the model was sent in the call that event `seq` belongs to, rebuilt from the log. */
  async modelRequest(id: string, seq: number): Promise<ExactRequest> {
    return this.request('GET', `/v1/sessions/${segment(id)}/model-request`, { query: { seq } });
  }

  /** Where two sessions part, and what each has done since. */
  async diff(id: string, otherId: string): Promise<SessionDiff> {
    return this.request('GET', `/v1/sessions/${segment(id)}/diff`, { query: { with: otherId } });
  }

  /** These sessions, or all, as JSON Lines in pieces of any length. */
  export(ids?: readonly string[]): AsyncGenerator<string> {
    return download(this.#http, ids);
  }

  /** Reads an export, or Chat Completions transcripts, of up to the server's limit on a body. */
  import(content: string | Uint8Array, options: ImportOptions = {}): Promise<Imported> {
    return upload(this.#http, content, options);
  }

  /** Removes a session with its children. One that is unfinished needs `force`. */
  async remove(id: string, { force, by }: { force?: boolean; by?: string } = {}): Promise<Removal> {
    return this.request('DELETE', `/v1/sessions/${segment(id)}`, { query: { force, by } });
  }

  /** Removes the finished sessions that have not changed for some time. */
  prune(options: PruneOptions): Promise<Removal> {
    return this.request('POST', '/v1/prune', { body: options, leastTimeoutMs: PRUNE_TIMEOUT_MS });
  }

  /** What the server can start. The first is the default. */
  async agents(): Promise<AgentInfo[]> {
    return (await this.request<{ agents: AgentInfo[] }>('GET', '/v1/agents')).agents;
  }

  /** Who the server takes the caller to be. Without keys, `name` is null. */
  me(): Promise<{ tenant: string; role: Role; name: string | null }> {
    return this.request('GET', '/v1/me');
  }

  /** Calls any JSON route, with the client's key, retries and errors. */
  request<Result = unknown>(method: string, path: string, options?: RequestOptions): Promise<Result> {
    return this.#http.json(method, path, options);
  }

  async #page<Name extends string, Item>(name: Name, query: object): Promise<Page<Item>> {
    const page = await this.request<Record<Name, Item[]> & { next: string | null }>('GET', `/v1/${name}`, { query });
    return { items: page[name], next: page.next };
  }
}

export function createClient(options: ClientOptions): Client {
  return new Client(options);
}
