import { AIMessage, type BaseMessage, getBufferString, HumanMessage } from '@langchain/core/messages';
import { asText, type Definition, harness, isRecord, type PastTurn } from '../adapter.js';
import type { LangGraphOptions } from '../langgraph/graph.js';
import { intercepted } from '../langgraph/intercept.js';

interface Executor {
  tools: { name: string }[];
  memory?: unknown;
  invoke(input: unknown, config: object): Promise<unknown>;
}

export function isExecutor(value: unknown): value is Executor {
  return isRecord(value) && Array.isArray(value.tools) && 'agent' in value && 'maxIterations' in value;
}

/** An executor keeps nothing, so it runs again from its top while the log answers its finished calls. */
export function executorHarness(executor: Executor, options: Omit<LangGraphOptions, 'repeatable'>): Definition {
  const { config = {}, otherTools = [], output = (result) => result.output, ...rest } = options;
  // Its memory would be shared by every session and lost with the process. The log takes its place.
  const forgetful: Executor = Object.assign(Object.create(executor), { memory: undefined });
  const memoryKey = (isRecord(executor.memory) && executor.memory.memoryKey) || 'chat_history';
  const asString = isRecord(executor.memory) && executor.memory.returnMessages === false;
  const own = Array.isArray(config.callbacks) ? config.callbacks : [];
  return harness({
    ...rest,
    kind: 'langchain',
    takesSignals: false,
    toolNames: [...executor.tools.map(({ name }) => name), ...otherTools],
    async run(turn) {
      const messages = turn.history.flatMap(messagesOf);
      const input = {
        [String(memoryKey)]: asString ? getBufferString(messages) : messages,
        ...(isRecord(turn.input) ? structuredClone(turn.input) : { input: turn.input }),
      };
      const result = await intercepted({ turn }, (guard) =>
        forgetful.invoke(input, { ...config, callbacks: [...own, guard], signal: turn.signal }),
      );
      return isRecord(result) ? output(result) : result;
    },
  });
}

function messagesOf({ input, output }: PastTurn): BaseMessage[] {
  const asked = new HumanMessage(asText(isRecord(input) ? (input.input ?? input) : input));
  return output === undefined ? [asked] : [asked, new AIMessage(asText(output))];
}
