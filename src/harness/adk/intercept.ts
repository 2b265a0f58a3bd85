// A plugin would not do: it runs before an agent's own callbacks, and an agent that is a tool never sees it. So ADK's
// classes are wrapped, and outside a session each wrapper only calls the original.
import {
  type BaseAgent,
  type BaseCodeExecutor,
  type BaseLlm,
  BaseNode,
  type BaseTool,
  type Context,
  type Event,
  type InvocationContext,
  isBaseTool,
  isFunctionTool,
  LlmAgent,
  type LlmRequest,
  LlmSummarizer,
  type NodeContext,
  RemoteA2AAgent,
  ToolNode,
} from '@google/adk';
import { doubtIn, isCounted, PerdureError } from '../adapter.js';
import { gatedModel } from './models.js';
import { runNode } from './nodes.js';
import { PausingAgent } from './pauses.js';
import { at, here, keyAt, type Place } from './place.js';
import { recorded } from './recorded.js';
import { callAsTool, callTool } from './tools.js';

type Events = AsyncGenerator<Event>;
type Method<Result> = (...args: unknown[]) => Result;

export const CODE_TOOL = 'execute_code';

const wrapped = new WeakSet<object>();
/** The contexts of the tools that are running. A tool that passes its own to another tool is still one call. */
const running = new WeakSet<Context>();
/** What a tool's own function threw. ADK passes on only the message, which does not say whether the call is in doubt. */
const thrown = new WeakMap<Context, unknown>();

/** Runs `task` with ADK's calls in it passing the gates. */
export function intercepted<Result>(place: Place, task: () => Promise<Result>): Promise<Result> {
  if (!wrapped.has(LlmAgent)) {
    wrapModels();
    wrapAgents();
    wrapNodes();
    wrapped.add(LlmAgent);
  }
  return at(place, task);
}

function wrapModels(): void {
  const original = Object.getOwnPropertyDescriptor(LlmAgent.prototype, 'canonicalModel')?.get;
  if (!original) throw unsupported('canonicalModel');
  Object.defineProperty(LlmAgent.prototype, 'canonicalModel', {
    get(this: LlmAgent): BaseLlm {
      // An agent without a model takes its parent's, which must not be gated twice.
      const llm: BaseLlm = at(undefined, () => original.call(this));
      const place = here();
      return place ? gatedModel(place, this.name, llm) : llm;
    },
  });
  wrap(LlmSummarizer.prototype, 'summarize', (place, summarizer, summarize, events: Event[]) => {
    const llm = gatedModel(place, 'compaction', Reflect.get(summarizer, 'llm'));
    return summarize.call(Object.assign(Object.create(summarizer), { llm }), events);
  });
}

function wrapAgents(): void {
  wrap(LlmAgent.prototype, 'runAsyncImpl', (place, agent, run, context: InvocationContext): Events => {
    if (agent.codeExecutor) wrapExecutor(agent.codeExecutor);
    return new PausingAgent(place, agent, context).run(() => run.call(agent, context));
  });
  // Every reply comes through here before its calls are made, also one that a callback gave in the model's place.
  wrap(LlmAgent.prototype, 'postprocess', (_, agent, run, ...args: [InvocationContext, LlmRequest]): Events => {
    Object.values(args[1].toolsDict).forEach(wrapTool);
    return run.apply(agent, args);
  });
  // ADK takes the tool from here when it resumes a confirmed call.
  wrap(LlmAgent.prototype, 'canonicalTools', async (_, agent, list, ...args): Promise<BaseTool[]> => {
    const tools = await list.apply(agent, args);
    tools.forEach(wrapTool);
    return tools;
  });
  wrap<BaseAgent, [InvocationContext], Events>(
    RemoteA2AAgent.prototype,
    'runAsyncImpl',
    (place, agent, run, context) => {
      const { name } = agent;
      return recorded(place, {
        key: keyAt(place, `${name}/remote`),
        name,
        context,
        events: () => run.call(agent, context),
      });
    },
  );
}

function wrapNodes(): void {
  wrap(BaseNode.prototype, 'run', (place, node, run, context: NodeContext, input: unknown): Events => {
    const tool: unknown = node instanceof ToolNode && Reflect.get(node, 'tool');
    if (isBaseTool(tool)) wrapTool(tool);
    return runNode(place, { node, context, input, events: () => run.call(node, context, input) });
  });
}

/** The tool itself and not a view of it, since callbacks are given the tool and may compare it with their own. */
function wrapTool(tool: BaseTool): void {
  // That one only says who speaks next, and every other agent has the same tool.
  if (wrapped.has(tool) || tool.name === 'transfer_to_agent') return;
  wrapped.add(tool);
  if (isFunctionTool(tool))
    wrap(tool, 'execute', async (_, self, execute, ...args: [unknown, Context]): Promise<unknown> => {
      try {
        return await execute.apply(self, args);
      } catch (error) {
        if (args[1]) thrown.set(args[1], error);
        throw error;
      }
    });
  wrap(tool, 'runAsync', async (place, self, run, request: Parameters<BaseTool['runAsync']>[0]): Promise<unknown> => {
    const { args, toolContext: context } = request;
    if (!context?.functionCallId || running.has(context)) return run.call(self, request);
    running.add(context);
    try {
      return await callTool(place, { tool: self, args, context }, async (given) => {
        try {
          return await run.call(self, { ...request, args: given });
        } catch (error) {
          throw (isCounted(place.run.turn.ruleOf(self.name)) && doubtIn(thrown.get(context))) || error;
        }
      });
    } finally {
      running.delete(context);
    }
  });
  // ADK resumes a call only if its tool says that it needs confirming, even when it was a callback that asked.
  wrap(
    tool,
    'checkRequireConfirmation',
    async ({ run }, self, check, ...args: [unknown, Context?]): Promise<boolean> => {
      const id = args[1]?.functionCallId;
      return (id !== undefined && run.asked.has(id)) || check.apply(self, args);
    },
  );
}

function wrapExecutor(executor: BaseCodeExecutor): void {
  if (wrapped.has(executor)) return;
  wrapped.add(executor);
  type Request = Parameters<BaseCodeExecutor['executeCode']>[0];
  wrap(executor, 'executeCode', (place, self, execute, request: Request): Promise<unknown> => {
    if (place.inTool) return execute.call(self, request);
    const { invocationContext, codeExecutionInput: input } = request;
    return callAsTool(place, invocationContext.agent?.name ?? 'node', {
      name: CODE_TOOL,
      args: { code: input.code, language: input.language },
      run: (given) => execute.call(self, { ...request, codeExecutionInput: { ...input, ...Object(given) } }),
    });
  });
}

function wrap<Self extends object, Args extends unknown[], Result>(
  owner: Self,
  name: string,
  inSession: (place: Place, self: Self, original: Method<Result>, ...args: Args) => Result,
): void {
  const original: unknown = Reflect.get(owner, name);
  if (typeof original !== 'function') throw unsupported(name);
  function value(this: Self, ...args: Args): Result {
    const place = here();
    const method = original as Method<Result>;
    return place ? inSession(place, this, method, ...args) : method.apply(this, args);
  }
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

function unsupported(member: string): PerdureError {
  const message = `This @google/adk is not supported, since it has no "${member}". Run: npm i @google/adk@2.0`;
  return new PerdureError('invalid_config', message);
}
