import { Abort } from '../../src/kernel/abort.js';
import { resolveModel } from '../../src/model/resolve.js';
import type { Message, ModelRequest, ModelSpec, ToolDescription } from '../../src/model/types.js';

export const user = (text: string): Message => ({ role: 'user', content: [{ type: 'text', text }] });

export const result = (toolCallId: string, value: string, toolName = 'charge'): Message => ({
  role: 'tool',
  content: [{ type: 'tool-result', toolCallId, toolName, output: { type: 'text', value } }],
});

export const charge: ToolDescription = {
  name: 'charge',
  description: 'Charge an account.',
  inputSchema: { type: 'object', properties: { cents: { type: 'integer' } }, required: ['cents'] },
};

/** Makes one attempt, and gives its `reply` or `failure` with the pieces of text that were `shown`. */
export async function ask(spec: ModelSpec, request: Partial<ModelRequest> = {}, abort = new Abort()) {
  const shown: string[] = [];
  const outcome = await resolveModel(spec).stream(
    { messages: [user('Hello')], tools: [charge], ...request },
    { abort, onText: (text) => shown.push(text) },
  );
  return { reply: undefined, failure: undefined, ...outcome, shown };
}

/** An AI SDK model that streams the given parts, and keeps the options of each call. */
export function sdkModel(parts: object[], fields = {}) {
  const calls = [];
  const doStream = async (options) => {
    calls.push(options);
    return { stream: ReadableStream.from(parts) };
  };
  return { specificationVersion: 'v3' as const, provider: 'scripted', modelId: 'm', doStream, calls, ...fields };
}

export const finishPart = (unified = 'stop', raw = unified) => ({
  type: 'finish',
  finishReason: { unified, raw },
  usage: { inputTokens: { total: 1000 }, outputTokens: { total: 100 } },
});
