import { AsyncLocalStorage } from 'node:async_hooks';
import { parseCallbackConfigArg } from '@langchain/core/callbacks/manager';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { coerceMessageLikeToMessage } from '@langchain/core/messages';
import {
  ensureConfig,
  mergeConfigs,
  type RunnableConfig,
  RunnableSequence,
  RunnableToolLike,
} from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import { Pregel } from '@langchain/langgraph/pregel';
import { Guard, HandlerWatch } from './guard.js';
import { gateModel } from './models.js';
import { isNodeRun, nodeOf } from './namespace.js';
import { admitRunnable, gateTool } from './tools.js';
import type { Run } from './types.js';

type Current = { run: Run; handlers: HandlerWatch; passed?: 'model' | 'tool'; streams?: boolean };

const current = new AsyncLocalStorage<Current>();
let installed = false;

/**
 * Runs `task` with every chat model and tool call in it passing the gates. A node reaches its model through a closure,
 * and callbacks can watch a call but not answer it from the log. So the base classes are wrapped, as tracing libraries
 * do. Outside such a run they behave as before.
 */
export async function intercepted<Result>(
  run: Run,
  config: RunnableConfig,
  task: (config: RunnableConfig) => Promise<Result>,
): Promise<Result> {
  if (!installed) {
    interceptModels();
    interceptTools();
    interceptGraphs();
    installed = true;
  }
  const handlers = new HandlerWatch();
  const callbacks = [new Guard(() => current.getStore()?.passed), handlers];
  return current.run({ run, handlers }, task, mergeConfigs(config, { callbacks }));
}

function interceptModels(): void {
  const { generate, _streamIterator } = BaseChatModel.prototype;
  BaseChatModel.prototype.generate = async function (prompts, given, callbacks) {
    const now = current.getStore();
    if (!now || now.passed === 'model') return generate.call(this, prompts, given, callbacks);
    const { run } = now;
    const options = Array.isArray(given) ? { stop: given } : { ...given };
    const config = ensureConfig({ callbacks, ...options });
    const replies = prompts.map((prompt) => {
      const asked = prompt.map(coerceMessageLikeToMessage);
      const messages = run.beforeModel?.(asked) ?? asked;
      return inNode(run, config, (node) =>
        gateModel(
          { run, node, handled: isHandled(now, node, config), streams: now.streams === true },
          this,
          messages,
          { ...options, callbacks: config.callbacks },
          (model, sent) => current.run({ ...now, passed: 'model' }, () => generate.call(model, [messages], sent)),
        ),
      );
    });
    return { generations: await Promise.all(replies) };
  };
  // The text streams to the log. The caller gets the reply in one piece, as it would in a replay.
  BaseChatModel.prototype._streamIterator = async function* (input, options) {
    const now = current.getStore();
    if (!now || now.passed === 'model') yield* _streamIterator.call(this, input, options);
    else yield await current.run({ ...now, streams: true }, () => this.invoke(input, options));
  };
}

/** The gate's own attempts would come before the caller's retry or fallback, so it makes them only if asked to. */
function isHandled({ run, handlers }: Current, node: string | undefined, config: RunnableConfig): boolean {
  if (run.retry && run.retry.attempts !== 1) return false;
  return handlers.covers(config.callbacks) || (node !== undefined && run.graph?.handlesFailures(node) === true);
}

function interceptTools(): void {
  const { call } = StructuredTool.prototype;
  Reflect.set(StructuredTool.prototype, 'call', function (this: StructuredTool, ...given: Parameters<typeof call>) {
    const now = current.getStore();
    if (!now) return call.apply(this, given);
    const [input, options, tags] = given;
    const config = parseCallbackConfigArg(options);
    const original = (args: unknown, sent: RunnableConfig): Promise<unknown> =>
      current.run({ ...now, passed: 'tool' }, () => call.call(this, args, sent, tags));
    // This is how `AgentExecutor` echoes a parsing error.
    if (this.name === '_Exception') return original(input, config);
    return inNode(now.run, ensureConfig(config), (node) => gateTool(now.run, node, this, input, config, original));
  });

  const { invoke } = RunnableToolLike.prototype;
  RunnableToolLike.prototype.invoke = async function (input, config) {
    const run = current.getStore()?.run;
    if (!run) return invoke.call(this, input, config);
    const admission = await inNode(run, ensureConfig(config), (node) => admitRunnable(run, node, this, input));
    return 'instead' in admission ? admission.instead : invoke.call(this, admission.input, config);
  };
}

function interceptGraphs(): void {
  const { invoke } = RunnableSequence.prototype;
  RunnableSequence.prototype.invoke = function (input, config) {
    const graph = current.getStore()?.run.graph;
    const node = nodeOf(config);
    const tags = Array.isArray(config?.callbacks) ? [] : config?.callbacks?.tags;
    if (!graph || !config || node === undefined || !isNodeRun(tags)) return invoke.call(this, input, config);
    return graph.node(node, this.steps, config, (sent) => invoke.call(this, input, sent));
  };

  // With `checkpointer: false`, a graph would start afresh after a wait, under new keys, and so repeat its calls.
  const resolve = Reflect.get(Pregel.prototype, '_resolveCheckpointer');
  Reflect.set(Pregel.prototype, '_resolveCheckpointer', function (this: object, config?: RunnableConfig) {
    const lent = current.getStore()?.run.graph && config?.configurable?.__pregel_checkpointer;
    return lent ?? resolve.call(this, config);
  });
}

function inNode<Result>(run: Run, config: RunnableConfig, call: (node?: string) => Promise<Result>): Promise<Result> {
  const node = nodeOf(config);
  if (node === undefined) return call();
  return run.graph ? run.graph.during(node, () => call(node)) : call(node);
}
