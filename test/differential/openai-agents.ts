// What the suites of the OpenAI Agents adapter share.
import { Runner, setTracingDisabled, tool } from '@openai/agents-core';
import * as internal from '@openai/agents-core/utils/internal';
import { OpenAIProvider } from '@openai/agents-openai';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { z } from 'zod';
import { MOCK_KEY } from '../support/provider.js';
import { FAILED, sideBySide } from './rig.js';

setTracingDisabled(true);

/** From 0.19, the SDK gives `needsApproval` the parsed arguments, and has timeouts for models. */
export const isRecent = 'prepareFunctionToolInput' in internal;

export const providerAt = (url, useResponses = true) =>
  new OpenAIProvider({ apiKey: MOCK_KEY, baseURL: url, useResponses });
export const call = (tool, args = {}) => ({ calls: [{ tool, args }] });
export const simpleTool = (name, execute, options = {}) =>
  tool({ name, description: name, parameters: z.object({}), execute, ...options });
/** The wait of a scenario that is about something else. */
export const payTool = (act) => simpleTool('pay', () => act('pay') ?? 'paid', { needsApproval: true });

/** `make` gives `{ agent }` and any options of the adapter. `decide(state, item)` answers in the bare run. */
export function compare({
  make,
  decide = (state, item) => state.approve(item),
  bareInput = (input) => input,
  ...scenario
}) {
  return sideBySide({
    inputs: ['Hello.'],
    async make(place) {
      const { runConfig, ...made } = await make(place);
      return { ...made, runConfig: { modelProvider: providerAt(place.url), ...runConfig } };
    },
    adapt: ({ agent, ...options }) => fromOpenAIAgents(agent, { name: 'agent', ...options }),
    // The loop of the SDK's guides to conversations and to approvals.
    async bare({ agent, runConfig, context: makeContext, keepContext, maxTurns, errorHandlers }, inputs) {
      const runner = new Runner(runConfig);
      const outputs = [];
      let [speaker, history, context] = [agent, [], undefined];
      for (const content of inputs.map(bareInput)) {
        context = (keepContext && context) || makeContext?.();
        const finish = async (input) => {
          const result = await runner.run(speaker, input, { context, maxTurns, errorHandlers, stream: true });
          for await (const _ of result);
          await result.completed;
          return result;
        };
        try {
          const message = { type: 'message', role: 'user', content };
          let result = await finish(
            history.length === 0 && typeof content === 'string' ? content : [...history, message],
          );
          while (result.interruptions.length > 0) {
            for (const item of result.interruptions) decide(result.state, item);
            result = await finish(result.state);
          }
          [speaker, history] = [result.lastAgent, result.history];
          outputs.push(result.finalOutput);
        } catch {
          outputs.push(FAILED);
        }
      }
      return outputs;
    },
    ...scenario,
  });
}
