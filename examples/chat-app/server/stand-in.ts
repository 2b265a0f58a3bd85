// Plays the model when there is no real one: it streams what stand-in-rules.ts decides, a word at a time.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LanguageModelV3CallOptions, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import { replyTo } from './stand-in-rules.js';

const WORD_MS = Number(process.env.STAND_IN_WORD_MS || 60);

async function* partsOf({
  prompt,
  abortSignal,
}: LanguageModelV3CallOptions): AsyncGenerator<LanguageModelV3StreamPart> {
  const { reasoning, text, tool, args = {} } = replyTo(prompt);
  for (const [id, words] of [
    ['reasoning', reasoning],
    ['text', text],
  ] as const) {
    if (!words) continue;
    yield { type: `${id}-start`, id };
    for (const delta of words.split(/(?= )/)) {
      await sleep(WORD_MS, undefined, { signal: abortSignal });
      yield { type: `${id}-delta`, id, delta };
    }
    yield { type: `${id}-end`, id };
  }
  if (tool) yield { type: 'tool-call', toolCallId: randomUUID(), toolName: tool, input: JSON.stringify(args) };
  yield {
    type: 'finish',
    finishReason: { unified: tool ? 'tool-calls' : 'stop', raw: undefined },
    usage: {
      inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 0, text: 0, reasoning: 0 },
    },
  };
}

export const standIn = {
  specificationVersion: 'v3',
  provider: 'stand-in',
  modelId: 'rules',
  supportedUrls: {},
  async doStream(options: LanguageModelV3CallOptions) {
    const parts = partsOf(options);
    const stream = new ReadableStream<LanguageModelV3StreamPart>({
      async pull(controller) {
        const { done, value } = await parts.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
    });
    return { stream };
  },
} as const;
