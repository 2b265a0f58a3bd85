import { getDefaultModel, type Model, type ModelRequest, type protocol, Usage } from '@openai/agents-core';
import type { ForeignReply, ModelAttempt } from '../adapter.js';
import { overriding, parsedArguments, type Run, refuse } from './run.js';

type Response = protocol.StreamEventResponseCompleted['response'];

/** The agent whose call it is, and the names of the tools that pass the gate. */
export interface Speaker {
  name: string;
  tools: Set<string>;
}

/** The model behind the model gate. It always streams to the log. `chosen` is its name, if a provider made it. */
export function gatedModel(run: Run, speaker: () => Speaker, model: Model, chosen: string | undefined): Model {
  const { turn, modelId } = run;

  async function respond(request: ModelRequest): Promise<Response> {
    const { systemInstructions, input, tools, handoffs, outputType, modelSettings } = request;
    const { name: agent, tools: gated } = speaker();
    const stray = tools.find(({ type, name }) => type !== 'hosted_tool' && !gated.has(name));
    if (stray)
      refuse(
        run,
        `Tool "${stray.name}" would pass no gate, since the SDK added it to agent "${agent}" as it ran, as a tool search or a sandbox does. List it in the agent's "tools".`,
      );
    const name = nameOf(model, chosen, request);
    try {
      const reply = await turn.model({
        key: turn.key(`${agent}/model`),
        model: name ? `openai/${name}` : (modelId ?? 'unknown'),
        agent,
        input: { systemInstructions, input, tools, handoffs, outputType },
        maxOutputTokens: modelSettings.maxTokens,
        unbounded: unseenWork(request),
        // Once the SDK has given a call up, as at its `timeoutMs`, the gate must not try it again.
        verdictOn: () => ({ final: request.signal?.aborted }),
        run: (attempt) => collect(model, request, attempt),
      });
      return JSON.parse(JSON.stringify(reply));
    } catch (error) {
      // The SDK's own retry policies go by the error's class and status.
      throw turn.thrownBy(error) ?? error;
    }
  }

  return overriding(model, {
    async getResponse(request) {
      const { id, output, usage } = await respond(request);
      return { responseId: id, output, usage: new Usage(usage) };
    },
    async *getStreamedResponse(request) {
      const response = await respond(request);
      yield { type: 'response_started' };
      const parts = response.output.flatMap((item) => (item.type === 'message' ? item.content : []));
      for (const part of parts) if (part.type === 'output_text') yield { type: 'output_text_delta', delta: part.text };
      yield { type: 'response_done', response };
    },
  });
}

/** Undefined if the model object hides it, or a stored prompt chooses the model. */
function nameOf(model: Model, chosen: string | undefined, { prompt, overridePromptModel }: ModelRequest): unknown {
  if (chosen === undefined) return Reflect.get(model, '_model');
  if (prompt && !overridePromptModel) return undefined;
  return chosen || Reflect.get(model, '_model') || getDefaultModel();
}

function unseenWork(request: ModelRequest): string | undefined {
  const stored = (['previousResponseId', 'conversationId', 'prompt'] as const).find((option) => request[option]);
  return stored ?? request.tools.find(({ type }) => type === 'hosted_tool')?.name;
}

async function collect(model: Model, request: ModelRequest, attempt: ModelAttempt): Promise<ForeignReply> {
  const modelSettings = { ...request.modelSettings, maxTokens: attempt.maxOutputTokens };
  const signal = AbortSignal.any([attempt.signal, request.signal ?? attempt.signal]);
  let response: Response | undefined;
  let text = '';
  for await (const event of model.getStreamedResponse({ ...request, modelSettings, signal })) {
    if (event.type === 'response_done') response = event.response;
    if (event.type !== 'output_text_delta') continue;
    text += event.delta;
    attempt.onText(event.delta);
  }
  signal.throwIfAborted();
  if (!response) throw new Error('The stream ended before the reply was whole');
  const { id, output, usage } = response;
  const cached = [usage.inputTokensDetails ?? []]
    .flat()
    .reduce((sum, details) => sum + (details.cached_tokens ?? 0), 0);
  return {
    reply: { id, output, usage },
    text,
    calls: output.flatMap((item) =>
      item.type === 'function_call' ? { id: item.callId, tool: item.name, args: parsedArguments(item.arguments) } : [],
    ),
    usage: {
      inputTokens: usage.inputTokens,
      // Some servers count reasoning in the total only.
      outputTokens: Math.max(usage.outputTokens, (usage.totalTokens || 0) - usage.inputTokens),
      cacheReadTokens: cached,
    },
  };
}
