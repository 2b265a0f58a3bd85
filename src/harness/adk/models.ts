import { AsyncLocalStorage } from 'node:async_hooks';
import { type BaseLlm, LlmAgent, type LlmRequest, type LlmResponse } from '@google/adk';
import { type ForeignReply, type HarnessTurn, type ModelAttempt, PerdureError } from '../adapter.js';
import { gatedTool } from './tools.js';

const current = new AsyncLocalStorage<HarnessTurn>();
let installed = false;

/**
 * Runs `task` with the model and tool calls of every `LlmAgent` in it passing the gates. A plugin would not do: it runs
 * before an agent's own callbacks, and an agent that is a tool never sees it. Outside such a run nothing changes.
 */
export function intercepted<Result>(turn: HarnessTurn, task: () => Promise<Result>): Promise<Result> {
  if (!installed) install();
  installed = true;
  return current.run(turn, task);
}

function install(): void {
  const original = Object.getOwnPropertyDescriptor(LlmAgent.prototype, 'canonicalModel')?.get;
  if (!original)
    throw new PerdureError('invalid_config', 'This @google/adk is not supported. Run: npm i @google/adk@2');
  Object.defineProperty(LlmAgent.prototype, 'canonicalModel', {
    get(this: LlmAgent): BaseLlm {
      // An agent without a model takes its parent's, which must not be gated twice.
      const llm: BaseLlm = current.exit(() => original.call(this));
      const turn = current.getStore();
      if (!turn) return llm;
      const generateContentAsync = (request: LlmRequest): AsyncGenerator<LlmResponse> =>
        generate(turn, this.name, llm, request);
      return Object.assign(Object.create(llm), { generateContentAsync });
    },
  });
}

async function* generate(
  turn: HarnessTurn,
  agent: string,
  llm: BaseLlm,
  request: LlmRequest,
): AsyncGenerator<LlmResponse> {
  const { contents, config, toolsDict } = request;
  // ADK looks here for the tools that the reply calls.
  for (const [name, tool] of Object.entries(toolsDict)) toolsDict[name] = gatedTool(turn, agent, tool);
  const id = request.model ?? llm.model;
  const hosted = config?.tools?.flatMap(Object.keys).find((kind) => kind !== 'functionDeclarations');
  const reply = await turn.model({
    key: turn.key(`${agent}/model`),
    model: /^(models\/)?gemini/.test(id) ? `google/${id.replace('models/', '')}` : id,
    agent,
    input: { contents, config },
    maxOutputTokens: config?.maxOutputTokens,
    unbounded: hosted ?? (config?.cachedContent ? 'cachedContent' : undefined),
    run: (attempt) => collect(llm, request, attempt),
  });
  yield JSON.parse(JSON.stringify(reply));
}

async function collect(llm: BaseLlm, request: LlmRequest, attempt: ModelAttempt): Promise<ForeignReply> {
  const { signal, maxOutputTokens, onText } = attempt;
  const limited = { ...request, config: { ...request.config, maxOutputTokens } };
  const whole: LlmResponse[] = [];
  let usage: LlmResponse['usageMetadata'];
  for await (const response of llm.generateContentAsync(limited, true, signal)) {
    usage = response.usageMetadata ?? usage;
    if (response.partial) onText(textOf(response));
    else whole.push(response);
  }
  signal.throwIfAborted();
  // One response, as without streaming. After a last one that holds only usage, ADK would call the model again.
  const parts = whole.flatMap(({ content }) => content?.parts ?? []);
  const reply: LlmResponse = Object.assign({}, ...whole, parts.length > 0 && { content: { role: 'model', parts } });
  const calls = parts.flatMap(({ functionCall }) => functionCall ?? []);
  return {
    reply,
    text: textOf(reply),
    calls: calls.map(({ id, name = '', args = {} }) => ({ id, tool: name, args })),
    usage: {
      inputTokens: usage?.promptTokenCount,
      outputTokens: (usage?.candidatesTokenCount ?? 0) + (usage?.thoughtsTokenCount ?? 0) || undefined,
      cacheReadTokens: usage?.cachedContentTokenCount,
    },
  };
}

function textOf({ content }: LlmResponse): string {
  return (content?.parts ?? []).map((part) => (part.thought ? '' : (part.text ?? ''))).join('');
}
