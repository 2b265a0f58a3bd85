import { type AgentCard, Message, Role, SendMessageConfiguration, type Task, TaskState } from '@a2a-js/sdk';
import { type Client, ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';
import { A2AError, TaskNotCancelableError, TaskNotFoundError } from '@a2a-js/sdk/errors';
import { fromParts, REPEATS_ARE_SAFE, toParts } from '../../net/a2a-parts.js';
import { isOutage } from '../../net/outage.js';
import { messageOf, misconfigured, PerdureError, passing } from '../adapter.js';
import { fetchWith, patiently, Refused } from './http.js';
import { withPlainFiles } from './input.js';
import type { A2AAgentOptions } from './options.js';
import { type Report, TURNED_AWAY } from './report.js';
import { reportOf } from './task.js';

/** A message to send. Without a task it starts one. */
export interface Outgoing {
  messageId: string;
  value: unknown;
  contextId?: string;
  taskId?: string;
}

const SEARCH_PAGES = 5;
/** The answer may be in a task's last messages, which older servers give only if asked. */
const LAST_MESSAGES = 10;

/** A remote agent, in whichever version of A2A its card offers. */
export class Remote {
  /** A message that is sent again takes effect once. */
  readonly idempotent: boolean;
  readonly #client: Client;

  private constructor(client: Client, idempotent: boolean) {
    this.#client = client;
    this.idempotent = idempotent;
  }

  static async connect(url: URL, card: AgentCard, options: A2AAgentOptions): Promise<Remote> {
    const { endpoint, headers } = options;
    const offered = card.supportedInterfaces.map((each) => ({ ...each, url: endpoint ?? each.url }));
    const atHome = offered.filter((each) => URL.canParse(each.url) && new URL(each.url).origin === url.origin);
    // Whoever writes the card must not choose where this process connects, or where its credentials go.
    const supportedInterfaces = endpoint ? offered : atHome;
    if (supportedInterfaces.length === 0) {
      const named = offered[0]?.url ?? 'no address';
      throw misconfigured(
        `A2A agent "${options.name}"`,
        `its card at ${url.origin} names ${named}. Set "endpoint" to the address to call.`,
      );
    }
    const settings = { fetchImpl: fetchWith(headers), legacyCompat: { enabled: true } };
    const transports = [new JsonRpcTransportFactory(settings), new RestTransportFactory(settings)];
    const client = await new ClientFactory({ transports }).createFromAgentCard({
      ...card,
      supportedInterfaces,
      securitySchemes: {},
    });
    return new Remote(
      client,
      options.idempotent ?? card.capabilities?.extensions.some(({ uri }) => uri === REPEATS_ARE_SAFE) ?? false,
    );
  }

  /**
   * Rejects with `outcome_unknown` unless it is certain that the agent did not take the message. `signal` stops further
   * tries, but not the one under way, since its reply is the only word of the task's id.
   */
  async send({ value, ...ids }: Outgoing, timeoutMs: number, signal: AbortSignal): Promise<Report> {
    const parts = toParts(withPlainFiles(value ?? ''));
    const message = { ...Message.fromJSON({ ...ids, role: Role.ROLE_USER }), parts };
    const configuration = SendMessageConfiguration.fromJSON({ returnImmediately: true });
    const request = { tenant: '', message, configuration, metadata: undefined };
    const options = { signal: AbortSignal.timeout(timeoutMs) };
    try {
      const reply = await patiently(() => this.#client.sendMessage(request, options), signal);
      if (!('messageId' in reply)) return reportOf(reply);
      return { state: 'completed', contextId: reply.contextId || ids.contextId, output: fromParts(reply.parts) };
    } catch (error) {
      if (error instanceof Refused && isOutage(error)) throw Object.assign(error, { code: TURNED_AWAY });
      if (error instanceof Refused || (error instanceof A2AError && !/INTERNAL|INVALID_AGENT/.test(error.reason)))
        throw error;
      throw new PerdureError('outcome_unknown', `The agent gave no clear reply: ${messageOf(error)}`);
    }
  }

  async get(taskId: string, signal: AbortSignal): Promise<Report> {
    const request = { tenant: '', id: taskId, historyLength: LAST_MESSAGES };
    try {
      return reportOf(await patiently(() => this.#client.getTask(request, { signal }), signal));
    } catch (error) {
      if (error instanceof TaskNotFoundError)
        return { state: 'lost', taskId, said: 'The agent no longer knows the task.' };
      const away = isOutage(error) || (error instanceof A2AError && /INTERNAL/.test(error.reason));
      throw away && error instanceof Error ? passing(error) : error;
    }
  }

  /** The task that holds this message, if one can be found. Only 1.0 can list tasks. */
  async find({ messageId, taskId, contextId = '' }: Outgoing, signal: AbortSignal): Promise<Report | undefined> {
    const holds = ({ history }: Task): boolean => history.some((message) => message.messageId === messageId);
    if (taskId) {
      const request = { tenant: '', id: taskId, historyLength: 100 };
      const task = await patiently(() => this.#client.getTask(request, { signal }), signal);
      return holds(task) ? reportOf(task) : undefined;
    }
    if (!this.#client.protocolVersion.startsWith('1')) return undefined;
    const filter = { tenant: '', contextId, status: TaskState.TASK_STATE_UNSPECIFIED, statusTimestampAfter: undefined };
    for (let page = 0, pageToken = ''; page < SEARCH_PAGES && (page === 0 || pageToken); page++) {
      const request = { ...filter, pageToken, pageSize: 100, historyLength: 100 };
      const listed = await patiently(() => this.#client.listTasks(request, { signal }), signal);
      const found = listed.tasks.find(holds);
      if (found) return this.get(found.id, signal);
      pageToken = listed.nextPageToken;
    }
    return undefined;
  }

  async cancel(taskId: string, signal: AbortSignal): Promise<void> {
    const request = { tenant: '', id: taskId, metadata: undefined };
    try {
      await patiently(() => this.#client.cancelTask(request, { signal }), signal);
    } catch (error) {
      if (!(error instanceof TaskNotCancelableError || error instanceof TaskNotFoundError)) throw error;
    }
  }
}
