import { agent, type RuntimeOptions, type Tool, type ToolCall, type Toolkit } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { openRuntime } from '../support/runtime.js';

export async function toolsOf(kit: Toolkit): Promise<Record<string, Tool>> {
  const tools = await kit.tools({ tenant: 'default' } as Parameters<Toolkit['tools']>[0]);
  return Object.fromEntries(tools.map((tool) => [tool.name, tool]));
}

export async function effectsOf(kit: Toolkit) {
  return Object.fromEntries(Object.values(await toolsOf(kit)).map(({ name, effect }) => [name, effect]));
}

/** Calls one tool directly, with arguments that have passed its schema. */
export async function call(kit: Toolkit, name: string, args: object = {}, signal = new AbortController().signal) {
  const tool = (await toolsOf(kit))[name];
  const checked = await tool.schema.check(args);
  if ('problem' in checked) throw new Error(checked.problem);
  return tool.execute(checked.value, { idempotencyKey: 'key-1', signal } as ToolCall);
}

/** Has an agent make one call, and answer with the result as its model saw it. */
export async function callInSession(kit: Toolkit, tool: string, args: object, options: RuntimeOptions = {}) {
  const model = scriptedModel([{ tool, args }, ({ results }) => results[0]]);
  const runtime = await openRuntime({ agents: [agent({ name: 'user', model, tools: [kit] })], ...options });
  const session = await runtime.start('user', 'Go', { id: 's1' });
  return { session, state: await session.settled() };
}
