import { AsyncLocalStorage } from 'node:async_hooks';
import { type AgentConfiguration, getDefaultModel, Runner, type Tool } from '@openai/agents-core';
import { asText, type HarnessTurn, misconfigured } from '../adapter.js';
import { gatedModel, parsedArguments } from './models.js';

/** An agent of any context and output. */
export type AnyAgent = Exclude<AgentConfiguration['handoffs'][number], { toolName: string }>;

interface Run {
  turn: HarnessTurn;
  modelId: string | undefined;
}

const current = new AsyncLocalStorage<Run>();
let installed = false;

/**
 * Runs `task` with the calls of every agent in it passing the gates. Guardrails and agents that are tools start runners
 * of their own, so it is the runner's class that is wrapped. Outside such a run nothing changes.
 */
export function intercepted<Result>(run: Run, task: () => Promise<Result>): Promise<Result> {
  if (!installed) install();
  installed = true;
  return current.run(run, task);
}

function install(): void {
  const original = Runner.prototype.run;
  Reflect.set(Runner.prototype, 'run', function (this: Runner, agent: AnyAgent, ...rest: unknown[]) {
    const run = current.getStore();
    return Reflect.apply(original, this, [run ? gatedAgent(run, this.config, agent, new Map()) : agent, ...rest]);
  });
}

/** A copy of the agent whose model, tools and handoffs pass the gates. `copies` ends cycles of handoffs. */
function gatedAgent(run: Run, config: Runner['config'], agent: AnyAgent, copies: Map<AnyAgent, AnyAgent>): AnyAgent {
  const known = copies.get(agent);
  if (known) return known;
  const choice = agent.model || config.model || getDefaultModel();
  const model = gatedModel(run.turn, agent.name, choice, config.modelProvider, run.modelId);
  const copy = agent.clone({ model, modelSettings: agent.modelSettings });
  copies.set(agent, copy).set(copy, copy);
  // A clone would lose the listeners of the agent's events.
  Reflect.set(copy, 'eventEmitter', Reflect.get(agent, 'eventEmitter'));
  copy.getAllTools = async (...given) =>
    (await agent.getAllTools(...given)).map((tool) => gatedTool(run.turn, agent.name, tool));
  copy.getEnabledHandoffs = async (context) =>
    (await agent.getEnabledHandoffs(context)).map((handoff) =>
      handoff.clone({
        agent: gatedAgent(run, config, handoff.agent, copies),
        onInvokeHandoff: async (...given) => gatedAgent(run, config, await handoff.onInvokeHandoff(...given), copies),
      }),
    );
  return copy;
}

function gatedTool(turn: HarnessTurn, agent: string, tool: Tool): Tool {
  if (tool.type === 'hosted_tool') return tool;
  if (tool.type !== 'function')
    throw misconfigured(
      `Tool "${tool.name}"`,
      `a ${tool.type} tool cannot pass the tool gate. Make it a function tool.`,
    );
  const { name } = tool;
  return {
    ...tool,
    // The gate asks in its place, and can wait without a worker.
    needsApproval: async () => false,
    async invoke(context, input, details) {
      const args = parsedArguments(input);
      const approval = (): Promise<boolean> => tool.needsApproval(context, args, details?.toolCall?.callId);
      // Only an agent that is a tool has events to listen to.
      const subAgent = 'on' in tool;
      const { result, error } = await turn.tool({
        key: turn.key(`${agent}/${name}`, args),
        name,
        args,
        rule: { approval, subAgent },
        run: (given, { signal }) => tool.invoke(context, asText(given), withSignal(details, signal)),
      });
      if (error?.code === 'tool_failed') throw new Error(error.message);
      return error ? error.message : result;
    },
  };
}

/** A spread would lose the hidden fields by which an agent that is a tool inherits the runner's settings. */
function withSignal(details: object | undefined, signal: AbortSignal): { signal: AbortSignal } {
  return Object.create(Object.prototype, {
    ...Object.getOwnPropertyDescriptors(details ?? {}),
    signal: { value: signal, enumerable: true },
  });
}
