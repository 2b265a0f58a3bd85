import { type BaseLlm, generateClientFunctionCallId, type LlmRequest, type LlmResponse } from '@google/adk';
import { type ErrorClass, type ForeignReply, type ModelAttempt, messageOf } from '../adapter.js';
import { copyAs, type Part, textOf } from './content.js';
import { keyAt, type Place, type Run } from './place.js';

/** A view of the model whose calls pass the model gate. */
export function gatedModel(place: Place, agent: string, llm: BaseLlm): BaseLlm {
  const generateContentAsync = (request: LlmRequest): AsyncGenerator<LlmResponse> =>
    generate(place, agent, llm, request);
  return Object.assign(Object.create(llm), { generateContentAsync });
}

/** ADK reports a model's error as an event that holds only its words. This finds the gate's error again. */
export function modelFailureIn({ modelFailures }: Run, message: string): unknown {
  return [...modelFailures].findLast(([words]) => message.endsWith(words))?.[1];
}

async function* generate(place: Place, agent: string, llm: BaseLlm, request: LlmRequest): AsyncGenerator<LlmResponse> {
  const { turn, modelFailures } = place.run;
  const { contents, config } = request;
  const id = request.model ?? llm.model;
  const hosted = config?.tools?.flatMap(Object.keys).find((kind) => kind !== 'functionDeclarations');
  const reply = await turn
    .model({
      key: keyAt(place, `${agent}/model`),
      model: /^(models\/)?gemini/.test(id) ? `google/${id.replace('models/', '')}` : id,
      agent,
      input: { contents, config },
      maxOutputTokens: config?.maxOutputTokens,
      unbounded: hosted ?? (config?.cachedContent ? 'cachedContent' : undefined),
      run: (attempt) => collect(llm, request, attempt),
    })
    .catch(async (failure: unknown) => {
      const thrown = turn.thrownBy(failure, await errorClasses()) ?? failure;
      modelFailures.set(wordsOf(messageOf(thrown)), failure);
      throw thrown;
    });
  yield copyAs<LlmResponse>(reply);
}

/** Google's SDK comes with ADK, but a package manager may keep it out of our reach. */
function errorClasses(): Promise<ErrorClass[]> {
  return import('@google/genai').then(
    ({ ApiError }) => [ApiError],
    () => [],
  );
}

/** The SDK's message is the body of the response, of which ADK shows one field. */
function wordsOf(message: string): string {
  try {
    return JSON.parse(message).error.message || message;
  } catch {
    return message;
  }
}

async function collect(llm: BaseLlm, request: LlmRequest, attempt: ModelAttempt): Promise<ForeignReply> {
  const { signal, maxOutputTokens, onText } = attempt;
  const limited = { ...request, config: { ...request.config, maxOutputTokens } };
  const whole: LlmResponse[] = [];
  let streamed = '';
  let usage: LlmResponse['usageMetadata'];
  for await (const response of llm.generateContentAsync(limited, true, signal)) {
    usage = response.usageMetadata ?? usage;
    if (!response.partial) {
      whole.push(response);
      continue;
    }
    streamed += textOf(response);
    onText(textOf(response));
  }
  signal.throwIfAborted();
  // One response, as without streaming. After a last one that holds only usage, ADK would call the model again.
  const parts = whole.flatMap(({ content }) => content?.parts ?? []).map(withCallId);
  // A custom model may stream its text and never repeat it whole.
  if (parts.length === 0 && streamed) parts.push({ text: streamed });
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

/** ADK would make up another id in each replay, though a tool may have stored the first. */
function withCallId(part: Part): Part {
  const { functionCall } = part;
  if (!functionCall || functionCall.id) return part;
  return { ...part, functionCall: { ...functionCall, id: generateClientFunctionCallId() } };
}
