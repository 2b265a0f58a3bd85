import { AsyncLocalStorage } from 'node:async_hooks';
import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { parseCallbackConfigArg } from '@langchain/core/callbacks/manager';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { ensureConfig, type RunnableConfig } from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import { type HarnessTurn, PerdureError } from '../adapter.js';
import { gateModel } from './models.js';
import { gateTool } from './tools.js';

/** One turn's run of LangChain code. */
export interface Run {
  turn: HarnessTurn<unknown>;
  /** Is told of each gated call that a node makes. */
  during?<Result>(node: string, call: () => Promise<Result>): Promise<Result>;
}

const current = new AsyncLocalStorage<{ run: Run; passed?: 'model' | 'tool' }>();
let installed = false;

/**
 * Runs `task` with every chat model and tool call in it passing the gates. A node reaches its model through a closure,
 * and callbacks can watch a call but not answer it from the log. So the base classes are wrapped, as tracing libraries
 * do. Outside such a run they behave as before.
 */
export function intercepted<Result>(run: Run, task: (guard: BaseCallbackHandler) => Promise<Result>): Promise<Result> {
  if (!installed) {
    interceptModels();
    interceptTools();
    installed = true;
  }
  return current.run({ run }, task, new Guard());
}

function interceptModels(): void {
  const { generate, _streamIterator } = BaseChatModel.prototype;
  BaseChatModel.prototype.generate = async function (prompts, given, callbacks) {
    const { run, passed } = current.getStore() ?? {};
    if (!run || passed === 'model') return generate.call(this, prompts, given, callbacks);
    const options = Array.isArray(given) ? { stop: given } : { ...given };
    const config = ensureConfig({ callbacks, ...options });
    const replies = prompts.map((prompt) =>
      inNode(run, config, (node) =>
        gateModel(run.turn, node, this, prompt, { ...options, callbacks: config.callbacks }, (model, sent) =>
          current.run({ run, passed: 'model' }, () => generate.call(model, [prompt], sent)),
        ),
      ),
    );
    return { generations: await Promise.all(replies) };
  };
  // The text streams to the log. The caller gets the reply in one piece, as it would in a replay.
  BaseChatModel.prototype._streamIterator = async function* (input, options) {
    const { run, passed } = current.getStore() ?? {};
    if (!run || passed === 'model') yield* _streamIterator.call(this, input, options);
    else yield await this.invoke(input, options);
  };
}

function interceptTools(): void {
  const { call } = StructuredTool.prototype;
  Reflect.set(StructuredTool.prototype, 'call', function (this: StructuredTool, ...given: Parameters<typeof call>) {
    const run = current.getStore()?.run;
    if (!run) return call.apply(this, given);
    const [input, options, tags] = given;
    const config = parseCallbackConfigArg(options);
    const original = (args: unknown, sent: RunnableConfig): Promise<unknown> =>
      current.run({ run, passed: 'tool' }, () => call.call(this, args, sent, tags));
    // This is how `AgentExecutor` echoes a parsing error.
    if (this.name === '_Exception') return original(input, config);
    return inNode(run, ensureConfig(config), (node) => gateTool(run.turn, node, this.name, input, config, original));
  });
}

function inNode<Result>(run: Run, config: RunnableConfig, call: (node?: string) => Promise<Result>): Promise<Result> {
  const node = config.metadata?.langgraph_checkpoint_ns;
  if (typeof node !== 'string') return call();
  return run.during ? run.during(node, () => call(node)) : call(node);
}

/** Refuses a call that got round the gates, which would otherwise escape budgets and approvals in silence. */
class Guard extends BaseCallbackHandler {
  name = 'perdure_guard';
  override raiseError = true;
  override awaitHandlers = true;

  override handleChatModelStart(): void {
    if (current.getStore()?.passed !== 'model') throw secondCopy('A model');
  }

  override handleToolStart(): void {
    if (current.getStore()?.passed !== 'tool') throw secondCopy('A tool');
  }

  override handleLLMStart(): void {
    if (current.getStore()?.passed === 'model') return;
    throw new PerdureError('invalid_config', 'A text-completion model cannot pass the model gate. Use a chat model.');
  }
}

function secondCopy(subject: string): PerdureError {
  return new PerdureError(
    'invalid_config',
    `${subject} comes from a second copy of @langchain/core, so it cannot pass the gates. Load it with "import", not "require", and run: npm dedupe`,
  );
}
