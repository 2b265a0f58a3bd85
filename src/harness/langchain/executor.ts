import { mergeConfigs } from '@langchain/core/runnables';
import { type Definition, harness, isRecord, type Json, partsOf, partsProblem } from '../adapter.js';
import type { LangGraphOptions } from '../langgraph/graph.js';
import { intercepted } from '../langgraph/intercept.js';
import type { Run } from '../langgraph/types.js';
import { Attachments } from './attachments.js';
import { checkMemory, type Memory, recall } from './memory.js';

interface Executor {
  tools: { name: string }[];
  memory?: Memory;
  invoke(input: unknown, config: object): Promise<unknown>;
}

export function isExecutor(value: unknown): value is Executor {
  return isRecord(value) && Array.isArray(value.tools) && 'agent' in value && 'maxIterations' in value;
}

/** An executor keeps nothing, so it runs again from its top while the log answers its finished calls. */
export function executorHarness(executor: Executor, options: Omit<LangGraphOptions, 'repeatable'>): Definition {
  const { config = {}, otherTools = [], output, errors, ...rest } = options;
  checkMemory(options.name, executor.memory);
  const forgetful: Executor = Object.assign(Object.create(executor), { memory: undefined });
  return harness({
    ...rest,
    kind: 'langchain',
    takesSignals: false,
    toolNames: [...executor.tools.map(({ name }) => name), ...otherTools],
    inputProblem: partsProblem,
    async run(turn) {
      const attachments = new Attachments();
      const variables = {
        ...recall(executor.memory, turn.history, attachments),
        ...variablesOf(turn.input, turn.number, attachments),
      };
      const run: Run = { turn, errors, retry: options.retry, beforeModel: (messages) => attachments.expand(messages) };
      const result = await intercepted(run, mergeConfigs(config, { signal: turn.signal }), (guarded) =>
        forgetful.invoke(variables, guarded),
      );
      if (!isRecord(result)) return result;
      if (!output) return result.output;
      if (result.output !== undefined) turn.keep(result.output);
      return output(result);
    },
  });
}

function variablesOf(input: Json, turn: number, attachments: Attachments): object {
  if (isRecord(input)) return structuredClone(input);
  const parts = partsOf(input);
  return { input: parts ? attachments.textOf(parts, turn, { needed: true }) : input };
}
