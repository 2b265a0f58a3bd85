import { SUBKEY } from '../../kernel/journal.js';
import { toJson } from '../../kernel/json.js';
import { enclosing } from '../current-call.js';
import { type ServingToolOptions, type Tool, type ToolOptions, tool } from '../tool.js';
import { optionsFor, toolCallIdOf } from './call.js';
import { lastValue, resultFor } from './output.js';
import { type AiSdkTool, OWN_OPTIONS } from './types.js';

type Options = ServingToolOptions<unknown, unknown>;
type Input = Pick<ToolOptions<unknown>, 'input' | 'inputJsonSchema'>;

/** One of the SDK's tools as one of Perdure's. Without `execute`, the page runs it, as it does under the SDK. */
export function adapt(name: string, source: AiSdkTool, input: Input): Tool {
  const own = Object.fromEntries(OWN_OPTIONS.flatMap((key) => (source[key] === undefined ? [] : [[key, source[key]]])));
  const description = typeof source.description === 'string' ? source.description : undefined;
  const options = { approval: approvalOf(name, source), ...own, ...input, name, description };
  if (!source.execute) return withModelOutput(tool({ ...options, client: true }), source);
  return tool({ ...options, execute: executeOf(name, source), reconcile: reconcileOf(source) });
}

function approvalOf(name: string, source: AiSdkTool): Options['approval'] {
  const { needsApproval } = source;
  if (typeof needsApproval !== 'function') return needsApproval;
  return async (input, call) => needsApproval.call(source, input, await optionsFor(name, source, call));
}

function executeOf(name: string, source: AiSdkTool): Options['execute'] {
  return async (input, call) => {
    const options = Object.assign(await optionsFor(name, source, call), { abortSignal: call.signal });
    const output = await enclosing.run({ turn: call.turn, key: call.key, call }, () =>
      lastValue(source.execute?.(input, options)),
    );
    return resultFor(source, { toolCallId: options.toolCallId, input, output });
  };
}

/** What `reconcile` finds stands for what `execute` would have given, so it passes `toModelOutput` too. */
function reconcileOf(source: AiSdkTool): Options['reconcile'] {
  const { reconcile } = source;
  if (!reconcile || !source.toModelOutput) return reconcile;
  return async (input, call) => {
    const verdict = await reconcile(input, call);
    if (!verdict?.done || verdict.result === undefined) return verdict;
    const ran = { toolCallId: toolCallIdOf(call), input, output: verdict.result };
    return { done: true, result: await resultFor(source, ran) };
  };
}

function withModelOutput(inPage: Tool, source: AiSdkTool): Tool {
  const { wait } = inPage;
  if (!wait || !source.toModelOutput) return inPage;
  return {
    ...inPage,
    async wait(input, turn, key, inherited) {
      const outcome = await wait(input, turn, key, inherited);
      if (outcome.error) return outcome;
      const toolCallId = toolCallIdOf({ turn, key: key.slice(0, key.lastIndexOf(SUBKEY)) });
      const result = await turn.work(() => resultFor(source, { toolCallId, input, output: outcome.result }));
      return { result: toJson(result) };
    },
  };
}
