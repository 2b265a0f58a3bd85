import type { JSONSchema7, LanguageModelV3CallOptions, LanguageModelV3ToolChoice } from '@ai-sdk/provider';
import { withinLimit } from './output-limit.js';
import { toPrompt } from './prompt.js';
import type { LanguageModel, ModelOptions, ModelRequest, ToolChoice } from './types.js';

/** What `doStream` takes. V3 and V4 differ only inside the prompt. */
export type CallOptions = Omit<LanguageModelV3CallOptions, 'prompt'> & { prompt: object[] };

export function callOptions(request: ModelRequest, model: LanguageModel, options: ModelOptions): CallOptions {
  const { tools = [], outputSchema } = request;
  const native = outputSchema?.type === 'object' && (tools.length === 0 || formatsWithTools(model));
  // Other servers may ignore a response format, or enforce it without showing it to the model.
  const stated = outputSchema && !(native && /^(openai|anthropic|google)\./.test(model.provider));
  const system = paragraphs(request.instructions, stated ? describeOutput(outputSchema) : undefined);
  const call: CallOptions = {
    prompt: toPrompt(system, request.messages, model),
    temperature: options.temperature,
    ...withinLimit(model, request.maxOutputTokens ?? options.maxOutputTokens, providerOptions(model, options)),
  };
  if (tools.length > 0) {
    call.tools = tools.map(({ name, description, inputSchema }) => ({
      type: 'function',
      name,
      description,
      inputSchema,
    }));
    if (request.toolChoice) call.toolChoice = toolChoice(request.toolChoice);
  }
  if (native) call.responseFormat = { type: 'json', schema: outputSchema };
  return call;
}

export function describeOutput(schema: JSONSchema7): string {
  return `Your final answer must be only JSON, with no other text, that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function paragraphs(...texts: (string | undefined)[]): string {
  return texts.filter(Boolean).join('\n\n');
}

/** Elsewhere a response format is refused next to tools, or keeps the model from calling them. */
function formatsWithTools({ provider, modelId }: LanguageModel): boolean {
  if (provider.startsWith('anthropic.')) return /^claude-[a-z]+-(4-[5-9]|[5-9])\b/.test(modelId);
  if (provider.startsWith('google.')) return /^gemini-[3-9]/.test(modelId);
  return provider.startsWith('openai.');
}

function toolChoice(choice: ToolChoice): LanguageModelV3ToolChoice {
  return typeof choice === 'string' ? { type: choice } : { type: 'tool', toolName: choice.tool };
}

/**
 * The log is the only copy of a session, so OpenAI must not keep one that later requests would refer to.
 * Strict mode refuses schemas with optional fields; answers are validated here in any case.
 */
function providerOptions(model: LanguageModel, { providerOptions: own }: ModelOptions): CallOptions['providerOptions'] {
  const [, vendor] = /^(openai|azure|compat|ollama)\./.exec(model.provider) ?? [];
  if (!vendor) return own;
  const store = model.provider.endsWith('.responses') ? { store: false } : {};
  return { ...own, [vendor]: { ...store, strictJsonSchema: false, ...own?.[vendor] } };
}
