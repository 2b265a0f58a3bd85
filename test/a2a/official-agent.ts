import { json } from 'node:stream/consumers';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from '@a2a-js/sdk/server';
import { latch } from '../support/runtime.js';
import { listen } from './rig.js';

/**
 * An agent on the official SDK's own handler. It asks if told "ask", fails on "fail", and waits for `release` on "slow".
 * On "sign in" it needs a sign-in until `release` or a reply. Given `{ state, artifacts, message }`, it answers with those.
 * It may also be given the artifacts' `names`, and what to say while `working`.
 */
export async function officialAgent(version: '1.0' | '0.3' | '0.2.9') {
  const spoken = version === '1.0' ? version : '0.3';
  const calls: { method: string; params: { message?: { parts: unknown[] }; historyLength?: number } }[] = [];
  const heard: { text: string; taskId: string; contextId: string }[] = [];
  const [release, polled, cancelled] = [latch(), latch(), latch<string>()];
  /**
   * `swallow` keeps the reply to the next send from its caller, once the agent has acted on it. `busy` turns a request
   * away with a 429, by giving its `Retry-After`.
   */
  const wire: { authorization?: string; swallow?: () => void; busy?(method: string): string | undefined } = {};
  let messages = 0;
  const status = (ids: object, state: string, said?: string | object[]) => {
    const parts = typeof said === 'string' ? [{ text: said }] : said;
    const message = parts && { messageId: `said-${++messages}`, role: 'ROLE_AGENT', parts };
    const update = { ...ids, status: { state: `TASK_STATE_${state}`, message } };
    return AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update));
  };
  const executor: AgentExecutor = {
    async execute({ userMessage, taskId, contextId, task }, bus) {
      const text = String(userMessage.parts[0].content?.value);
      const ids = { taskId, contextId };
      heard.push({ text, ...ids });
      const fresh = Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } });
      bus.publish(AgentEvent.task(task ?? { ...fresh, history: [userMessage] }));
      if (text === 'ask') return bus.publish(status(ids, 'INPUT_REQUIRED', 'Which colour?'));
      if (text === 'fail') return bus.publish(status(ids, 'FAILED', 'Out of paint.'));
      const { state, artifacts = [], names = [], working, message } = Object(userMessage.parts[0].content?.value);
      const make = (parts: object[], index = 0) => {
        const artifact = { artifactId: `a${index}`, name: names[index], parts };
        bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact })));
      };
      if (state) {
        if (working) bus.publish(status(ids, 'WORKING', working));
        artifacts.forEach(make);
        return bus.publish(status(ids, state, message));
      }
      if (text.startsWith('sign in')) bus.publish(status(ids, 'AUTH_REQUIRED', 'Sign in at the desk.'));
      if (text === 'slow' || text.startsWith('sign in')) await release.opened;
      if (text === 'sign in, then ask') return bus.publish(status(ids, 'INPUT_REQUIRED', 'Which colour?'));
      make([{ text: 'Did ' }, { text }]);
      bus.publish(status(ids, 'COMPLETED'));
    },
    async cancelTask(taskId, bus) {
      bus.publish(status({ taskId, contextId: heard.at(-1)?.contextId }, 'CANCELED'));
      cancelled.open(taskId);
    },
  };

  const url = await listen(async (request, response) => {
    const answer = (body: unknown) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    const body =
      request.method === 'GET' ? { method: 'card', params: {} } : ((await json(request)) as (typeof calls)[0]);
    const wait = wire.busy?.(body.method);
    if (wait !== undefined) return response.writeHead(429, { 'retry-after': wait }).end();
    if (request.method === 'GET')
      return request.url === cardPath ? answer(version === '1.0' ? card : legacyCard) : response.writeHead(404).end();
    wire.authorization = request.headers.authorization;
    calls.push(body);
    // The SDK's releases for 0.2 give a task's history only if asked.
    if (version === '0.2.9' && body.method === 'tasks/get') body.params.historyLength ??= 0;
    const result = await transport.handle(body, new ServerCallContext({ requestedVersion: spoken }));
    if (/get/i.test(body.method)) polled.open();
    if (!wire.swallow || !/send/i.test(body.method)) return answer(result);
    wire.swallow();
    wire.swallow = undefined;
  });
  const common = {
    name: 'painter',
    description: 'Paints.',
    version: '1',
    capabilities: {},
    skills: [],
    defaultInputModes: [],
    defaultOutputModes: [],
  };
  const card = { ...common, supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: spoken }] };
  const legacyCard = { ...common, url, protocolVersion: version === '0.3' ? '0.3.0' : version };
  const cardPath = `/.well-known/${version === '0.2.9' ? 'agent.json' : 'agent-card.json'}`;
  const handler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), executor);
  const transport =
    version === '1.0' ? new JsonRpcTransportHandler(handler) : new LegacyJsonRpcTransportHandler(handler);
  return {
    url,
    cardUrl: url + cardPath,
    calls,
    heard,
    wire,
    release: release.open,
    polled: polled.opened,
    cancelled: cancelled.opened,
  };
}
