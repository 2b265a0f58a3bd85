import {
  AgentCard,
  type CancelTaskRequest,
  type GetTaskPushNotificationConfigRequest,
  type GetTaskRequest,
  type ListTaskPushNotificationConfigsRequest,
  type ListTaskPushNotificationConfigsResponse,
  type ListTasksRequest,
  type ListTasksResponse,
  type Message,
  type SendMessageRequest,
  type StreamResponse,
  type SubscribeToTaskRequest,
  type Task,
  type TaskPushNotificationConfig,
} from '@a2a-js/sdk';
import {
  A2AError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import type { TaskView } from '../../features/a2a/task.js';
import { acceptCount } from '../../features/accept.js';
import { isPerdureError } from '../../kernel/errors.js';
import type { Startable } from '../../runtime/roster.js';
import { detailOf, HttpError, statusOf } from '../problem.js';
import type { GuardedCall } from '../route.js';
import { answerTask } from './answer.js';
import { cardOf } from './card.js';
import { listTasks } from './list.js';
import { PushConfigs } from './push-configs.js';
import { Tasks } from './tasks.js';
import { updatesOf } from './updates.js';

const CANCEL_WAIT_MS = 10_000;

/** A2A's operations over the log, for one request. The tenant is the caller's, whatever the request says. */
export class LogHandler implements A2ARequestHandler {
  /** An error that A2A has no word for, or whose message is not for the caller. It is answered as on any other route. */
  fault: unknown;
  /** Ends a stream. */
  signal: AbortSignal;
  readonly #call: GuardedCall;
  readonly #agent: Startable;
  readonly #legacy: boolean;
  readonly #tasks: Tasks;

  constructor(call: GuardedCall, agent: Startable, legacy: boolean) {
    this.#call = call;
    this.#agent = agent;
    this.#legacy = legacy;
    this.#tasks = new Tasks(call, agent.name);
    this.signal = call.request.signal;
  }

  /** A push makes this server call an address that the caller chose, and carries the task as operators see it. */
  get #pushes(): PushConfigs {
    if (this.#call.tenant.scope.user)
      throw new PushNotificationNotSupportedError('The role user cannot have notifications pushed.');
    return new PushConfigs(this.#call.server.core, this.#legacy);
  }

  getAgentCard(): Promise<AgentCard> {
    return this.#translated(async () => AgentCard.fromJSON(await cardOf(this.#call, this.#agent)));
  }

  async getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    throw new UnsupportedOperationError('There is no extended card: the public one is complete.');
  }

  sendMessage(request: SendMessageRequest): Promise<Message | Task> {
    const { historyLength, returnImmediately } = request.configuration ?? {};
    return this.#translated(async () => {
      if (returnImmediately) return (await this.#accept(request)).toTask(historyLength);
      const view = await this.#holding(async (signal) => {
        const view = await this.#accept(request);
        while (!view.settled && (await view.advance(signal)));
        return view;
      });
      return view.reply ?? view.toTask(historyLength);
    });
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const view = await this.#translated(() => this.#accept(request));
    yield await this.#snapshot(view, request.configuration?.historyLength);
    yield* updatesOf(view, this.signal, 'settled');
  }

  async *resubscribe({ id }: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const view = await this.#translated(() => this.#tasks.find(id));
    if (view.ending && !this.#legacy) throw new UnsupportedOperationError('The task has ended. Read it with GetTask.');
    yield await this.#snapshot(view);
    yield* updatesOf(view, this.signal, this.#legacy ? 'settled' : 'ended');
  }

  getTask({ id, historyLength }: GetTaskRequest): Promise<Task> {
    return this.#onTask(id, (view) => view.toTask(acceptHistoryLength(historyLength)));
  }

  listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    return this.#translated(() => listTasks(this.#tasks, request, acceptHistoryLength(request.historyLength)));
  }

  cancelTask({ id }: CancelTaskRequest): Promise<Task> {
    return this.#onTask(id, async (view) => {
      await this.#tasks.cancel(view);
      const waited = new AbortController();
      const timer = setTimeout(() => waited.abort(), CANCEL_WAIT_MS).unref();
      while (!view.ending && (await view.advance(waited.signal)));
      clearTimeout(timer);
      return view.toTask();
    });
  }

  createTaskPushNotificationConfig(config: TaskPushNotificationConfig): Promise<TaskPushNotificationConfig> {
    return this.#onTask(config.taskId, (view) => this.#pushes.add(view, config));
  }

  getTaskPushNotificationConfig({ taskId, id }: ConfigName): Promise<TaskPushNotificationConfig> {
    return this.#onTask(taskId, (view) => this.#pushes.get(view, id));
  }

  listTaskPushNotificationConfigs({
    taskId,
  }: ListTaskPushNotificationConfigsRequest): Promise<ListTaskPushNotificationConfigsResponse> {
    return this.#onTask(taskId, async (view) => ({ configs: await this.#pushes.list(view), nextPageToken: '' }));
  }

  deleteTaskPushNotificationConfig({ taskId, id }: ConfigName): Promise<void> {
    return this.#onTask(taskId, (view) => this.#pushes.delete(view, id));
  }

  /** Stores a message, as a new task or as the answer that one waits for. All of it is checked before any is stored. */
  async #accept({ message, configuration }: SendMessageRequest): Promise<TaskView> {
    if (!message?.messageId || message.parts.length === 0 || message.parts.some(({ content }) => !content))
      throw new RequestMalformedError('A message needs a "messageId" and "parts", each with text, a file or data.');
    acceptHistoryLength(configuration?.historyLength);
    const push = configuration?.taskPushNotificationConfig;
    if (push) this.#pushes.check(push);
    const view = message.taskId ? await answerTask(this.#tasks, message) : await this.#tasks.start(message);
    if (push) await this.#pushes.add(view, push);
    return view;
  }

  async #snapshot(view: TaskView, historyLength?: number): Promise<StreamResponse> {
    return { payload: { $case: 'task', value: await this.#translated(() => view.toTask(historyLength)) } };
  }

  /** A caller who waits counts among the tenant's streams, and is let go when the server stops. */
  async #holding<Result>(wait: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { server, caller, request } = this.#call;
    const { signal, release } = await server.streams.hold(caller, request);
    return wait(signal).finally(release);
  }

  #onTask<Result>(id: string, act: (view: TaskView) => Promise<Result>): Promise<Result> {
    return this.#translated(async () => act(await this.#tasks.find(id)));
  }

  async #translated<Result>(operation: () => Promise<Result>): Promise<Result> {
    try {
      return await operation();
    } catch (error) {
      if (error instanceof A2AError) throw error;
      if (isPerdureError(error) && error.cause === 'full')
        this.fault = new HttpError(429, error.code, error.message, { 'retry-after': '1' });
      else if (!isPerdureError(error) || error instanceof HttpError || statusOf(error) >= 500) this.fault = error;
      else {
        const message = detailOf(error.message, this.#call.server.core.secrets);
        if (error.code === 'not_found') throw new TaskNotFoundError(message);
        throw statusOf(error) === 400 ? new RequestMalformedError(message) : new UnsupportedOperationError(message);
      }
      throw error;
    }
  }
}

type ConfigName = GetTaskPushNotificationConfigRequest;

function acceptHistoryLength(length: number | undefined): number | undefined {
  return length === undefined ? undefined : acceptCount('historyLength', length, 0);
}
