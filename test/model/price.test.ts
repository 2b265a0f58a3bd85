import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { findPricing, fixedPricing } from '../../src/model/price.js';
import { resolveModel } from '../../src/model/resolve.js';
import { mockProvider } from '../support/provider.js';
import { ask, finishPart, sdkModel } from './ask.js';

const list = vi.hoisted(() => ({ loaded: false }));
vi.mock('@pydantic/genai-prices', (original) => {
  list.loaded = true;
  return original();
});

const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0 };

test('an explicit price wins, Ollama is free, others have no price, and none of them loads the list', async () => {
  const listed = sdkModel([finishPart()], { provider: 'openai.responses', modelId: 'gpt-4o' });
  expect((await ask({ id: listed, price: { input: 1, output: 2 } })).reply.usage.usd).toBe(0.0012);
  expect((await ask(sdkModel([finishPart()]))).reply.usage).toEqual({ inputTokens: 1000, outputTokens: 100 });
  const provider = await mockProvider(() => 'Hi');
  expect((await ask(provider.model('compat', { id: 'ollama/m' }))).reply.usage.usd).toBe(0);
  expect((await ask(provider.model('compat', { id: 'compat/gpt-4o' }))).reply.usage.usd).toBeUndefined();
  expect(list.loaded).toBe(false);
  await resolveModel(listed).prepare();
  expect(list.loaded).toBe(true);
});

test('a listed model is charged for cache reads and writes at their own rates', async () => {
  const provider = await mockProvider([
    { text: 'Hi', usage: { input: 1000, cacheRead: 500, cacheWrite: 200, output: 10 } },
  ]);
  const { reply } = await ask(provider.model('anthropic', { id: 'anthropic/claude-sonnet-4-5' }));
  expect(reply.usage.usd).toBeCloseTo((300 * 3 + 500 * 0.3 + 200 * 3.75 + 10 * 15) / 1e6, 12);
  const pricing = await findPricing('anthropic', 'claude-sonnet-4-5');
  expect(pricing.cost({ ...none, input: 1000, cacheWrite: 1000, cacheWriteHour: 1000 })).toBeCloseTo(0.006, 12);
});

test('the highest cost takes the dearest cache write, and a higher tier only where the input can reach it', async () => {
  const { highestCost } = await findPricing('anthropic', 'claude-sonnet-4-5');
  expect(highestCost(100_000, 1000)).toBeCloseTo(0.6 + 0.015, 12);
  expect(highestCost(300_000, 1000)).toBeCloseTo(3.6 + 0.0225, 12);
  expect(fixedPricing({ input: 1, output: 2, cacheWrite: 5 }).highestCost(1e6, 1e6)).toBe(7);
});

test('a compat server is priced by its address, and an unknown model or host has no price', async () => {
  expect(await findPricing('compat', 'deepseek-chat', 'https://api.deepseek.com/v1')).toBeDefined();
  expect(await findPricing('compat', 'gpt-4o', 'https://models.invalid/v1')).toBeUndefined();
  expect(await findPricing('openai', 'no-such-model')).toBeUndefined();
});

test('no usage of any listed model costs more than its highest cost, by the price list itself', async () => {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const share = fc.double({ min: 0, max: 1, noNaN: true });
  const samples = fc.sample(fc.tuple(fc.nat(1e6), fc.nat(1e5), share, share, fc.nat(86_400_000)), {
    seed: 7,
    numRuns: 12,
  });
  let checked = 0;
  for (const providerId of ['openai', 'anthropic', 'google', 'deepseek']) {
    for (const { id } of findProvider({ providerId }).models) {
      const pricing = await findPricing(providerId, id);
      for (const [input, output, read, write, laterMs] of pricing ? samples : []) {
        const cacheRead = Math.floor(input * read);
        const cacheWrite = Math.floor((input - cacheRead) * write);
        const usage = {
          input_tokens: input,
          output_tokens: output,
          cache_read_tokens: cacheRead,
          cache_write_tokens: cacheWrite,
        };
        const { total_price } = calcPrice(usage, id, { providerId, timestamp: new Date(Date.now() + laterMs) });
        expect(total_price, id).toBeLessThanOrEqual(pricing.highestCost(input, output) + 1e-12);
        checked++;
      }
    }
  }
  expect(checked).toBeGreaterThan(1000);
});

test('a priority tier is not given the standard price', async () => {
  const id = sdkModel([finishPart()], { provider: 'openai.responses', modelId: 'gpt-4o' });
  const usd = async (serviceTier) => (await ask({ id, providerOptions: { openai: { serviceTier } } })).reply.usage.usd;
  expect(await usd('default')).toBeCloseTo(0.0035, 12);
  expect(await usd('priority')).toBeUndefined();
});
