// Compiles against Perdure 0.1.0, and must against every later release. `npm run check:docs` compiles it.
import {
  type DefaultExpiries,
  type Expiry,
  type RequestKind,
  type WorkflowContext,
  type WorkflowStepOptions,
  workflow,
} from 'perdure';
import { fromAdk } from 'perdure/adk';
import { fromPython, type PythonOptions } from 'perdure/python';
import { mcpTools } from 'perdure/toolkits';

export function replaceExpiry(expiries: DefaultExpiries, kind: RequestKind, expiry: Expiry): Expiry | undefined {
  const earlier = expiries[kind];
  expiries[kind] = expiry;
  return earlier;
}

const options: WorkflowStepOptions<number> = { effect: 'read' };
const shared: WorkflowStepOptions<never> = { effect: 'read' };
export const widened: WorkflowStepOptions<number | string> = options;

export const standIn: Pick<WorkflowContext, 'step'> = {
  step: async (key, act) =>
    JSON.parse(JSON.stringify(await act({ idempotencyKey: key, signal: new AbortController().signal }))),
};

export function withFiles(servers: Parameters<typeof mcpTools>[0]): ReturnType<typeof mcpTools> {
  return mcpTools({ ...servers, files: { ...servers.files, command: 'files' } });
}

export function hosted(agent: Parameters<typeof fromAdk>[0]): ReturnType<typeof fromAdk> {
  return fromAdk(agent, { name: agent.name, description: agent.subAgents.map(({ name }) => name).join() });
}

const inPython: PythonOptions = { name: 'graph', cwd: '.', repeatable: true };
export const graph = fromPython('agent.py:graph', inPython);

export default workflow({
  name: 'orders',
  async run(ctx) {
    const order: { status: 'paid' } = await ctx.step('order', () => ({ status: 'paid' }));
    const cents: number = await ctx.step<number>('cents', async () => 1, options);
    const at: string = await ctx.step('at', () => new Date());
    const fee = (await ctx.step('fee', () => 1, shared)).toFixed(2);
    await ctx.sleep('pause', { seconds: 1 });
    return { order, cents, at, fee };
  },
});
