import { AsyncLocalStorage } from 'node:async_hooks';
import { type ModelProvider, Runner, RunState } from '@openai/agents-core';
import { watchOf } from './context.js';
import { gatedModel, type Speaker } from './models.js';
import { type AnyAgent, overriding, type Run, refuse } from './run.js';
import { gatedTool } from './tools.js';

/** One call of a runner's `run`, in which one agent speaks at a time. */
interface Scope {
  run: Run;
  speaker: Speaker;
}

const current = new AsyncLocalStorage<Scope>();
const gatedProviders = new WeakSet<ModelProvider>();
let installed = false;

/**
 * Runs `task` with the calls of every agent in it passing the gates. Guardrails and agents that are tools start runners
 * of their own, so it is the runner's class that is wrapped. Outside such a run nothing changes.
 */
export function intercepted<Result>(run: Run, task: () => Promise<Result>): Promise<Result> {
  if (!installed) install();
  installed = true;
  return current.run({ run, speaker: { name: '', tools: new Set() } }, task);
}

function install(): void {
  const original = Runner.prototype.run;
  async function gated(this: Runner, { run }: Scope, agent: AnyAgent, rest: unknown[]): Promise<unknown> {
    if (rest[0] instanceof RunState && rest[0] !== run.resumed)
      refuse(
        run,
        `Agent "${agent.name}" was resumed from a RunState, whose tools would pass no gate. Run it from its input.`,
      );
    this.config.modelProvider = gatedProvider(this.config.modelProvider);
    const first = gatedAgent(run, this.config, agent, new Map());
    const speaker = { name: agent.name, tools: new Set<string>() };
    return current.run({ run, speaker }, () => Reflect.apply(original, this, [first, ...rest]));
  }
  Reflect.set(Runner.prototype, 'run', function (this: Runner, agent: AnyAgent, ...rest: unknown[]) {
    const scope = current.getStore();
    return scope ? gated.call(this, scope, agent, rest) : Reflect.apply(original, this, [agent, ...rest]);
  });
}

/** The runner chooses default settings by a model's name, so names stay names, and are gated as they are looked up. */
function gatedProvider(provider: ModelProvider): ModelProvider {
  if (gatedProviders.has(provider)) return provider;
  const gated = overriding(provider, {
    async getModel(name) {
      const scope = current.getStore();
      const model = await provider.getModel(name);
      // The runner passes an empty name for the default model.
      return scope ? gatedModel(scope.run, () => scope.speaker, model, name ?? '') : model;
    },
  });
  gatedProviders.add(gated);
  return gated;
}

/**
 * A copy of the agent whose model, tools and handoffs pass the gates. `copies` ends cycles of handoffs. The SDK's `clone`
 * would lose the agent's listeners and its class, and make its default settings and its empty list of tools explicit.
 */
function gatedAgent(run: Run, config: Runner['config'], agent: AnyAgent, copies: Map<AnyAgent, AnyAgent>): AnyAgent {
  const known = copies.get(agent);
  if (known) return known;
  const copy: AnyAgent = Object.assign(Object.create(Object.getPrototypeOf(agent)), agent);
  copies.set(agent, copy).set(copy, copy);
  const speaker: Speaker = { name: agent.name, tools: new Set() };
  const choice = agent.model || config.model;
  if (typeof choice === 'object') copy.model = gatedModel(run, () => speaker, choice, undefined);

  copy.getSystemPrompt = (context) => agent.getSystemPrompt(context);
  copy.getPrompt = (context) => agent.getPrompt(context);
  copy.getAllTools = async (...given) => {
    const tools = (await agent.getAllTools(...given)).map((tool) => gatedTool(run, copy, tool));
    // The runner asks for an agent's tools before each of its model calls.
    speaker.tools = new Set(tools.map(({ name }) => name));
    const scope = current.getStore();
    if (scope) scope.speaker = speaker;
    return tools;
  };
  copy.getEnabledHandoffs = async (context) =>
    (await agent.getEnabledHandoffs(context)).map((handoff) =>
      handoff.clone({
        agent: gatedAgent(run, config, handoff.agent, copies),
        agentName: handoff.agentName,
        async onInvokeHandoff(runContext, input) {
          const key = run.turn.key(`${agent.name}/handoff`);
          const invoke = (): AnyAgent | Promise<AnyAgent> => handoff.onInvokeHandoff(runContext, input);
          return gatedAgent(run, config, await watchOf(run, runContext.context).steadily(key, invoke), copies);
        },
      }),
    );
  return copy;
}
