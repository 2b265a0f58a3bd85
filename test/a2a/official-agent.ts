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

/** An agent on the official SDK's own handler. It asks if told "ask", fails on "fail", and waits for `release` on "slow". */
export async function officialAgent(version: '1.0' | '0.3') {
  const heard: { text: string; taskId: string; contextId: string }[] = [];
  const [release, polled, cancelled] = [latch(), latch(), latch<string>()];
  /** `swallow` keeps the reply to the next send from its caller, once the agent has acted on it. */
  const wire: { authorization?: string; swallow?: () => void } = {};
  const status = (ids: object, state: string, text?: string) => {
    const message = text && { messageId: `said-${heard.length}`, role: 'ROLE_AGENT', parts: [{ text }] };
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
      if (text === 'slow') await release.opened;
      const artifact = { artifactId: 'a', parts: [{ text: 'Did ' }, { text }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact })));
      bus.publish(status(ids, 'COMPLETED'));
    },
    async cancelTask(taskId, bus) {
      bus.publish(status({ taskId, contextId: heard.at(-1)?.contextId }, 'CANCELED'));
      cancelled.open(taskId);
    },
  };

  const url = await listen(async (request, response) => {
    const answer = (body: unknown) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    if (request.method === 'GET') return answer(version === '1.0' ? card : legacyCard);
    wire.authorization = request.headers.authorization;
    const body = (await json(request)) as { method: string };
    const result = await transport.handle(body, new ServerCallContext({ requestedVersion: version }));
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
  const card = { ...common, supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: version }] };
  const legacyCard = { ...common, url, protocolVersion: '0.3.0' };
  const handler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), executor);
  const transport =
    version === '1.0' ? new JsonRpcTransportHandler(handler) : new LegacyJsonRpcTransportHandler(handler);
  return { url, heard, wire, release: release.open, polled: polled.opened, cancelled: cancelled.opened };
}
