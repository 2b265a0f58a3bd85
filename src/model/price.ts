import type { ModelInfo, ModelPrice, PriceOptions } from '@pydantic/genai-prices';
import type { Price } from './types.js';

/** The tokens of one call. `input` includes the cached ones, and `cacheWrite` those that are kept for an hour. */
export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cacheWriteHour: number;
}

/** Both give dollars. */
export interface Pricing {
  /** The model's context window, if the price list has it. */
  contextTokens?: number;
  cost(tokens: Tokens): number;
  highestCost(inputTokens: number, outputTokens: number): number;
}

/** The price list's names for AI SDK providers. Others have no price, so the list is not loaded for them. */
const listedVendors = new Map([
  ...['openai', 'anthropic', 'google', 'azure', 'groq', 'mistral', 'deepseek', 'cerebras', 'cohere', 'fireworks'].map(
    (name) => [name, name] as const,
  ),
  ['openrouter', 'openrouter'],
  ['amazon-bedrock', 'aws'],
  ['togetherai', 'together'],
  ['xai', 'x-ai'],
]);

export function fixedPricing({ input, output, cacheRead = input, cacheWrite = input }: Price): Pricing {
  const highestInput = Math.max(input, cacheRead, cacheWrite);
  return {
    cost(tokens) {
      const uncached = tokens.input - tokens.cacheRead - tokens.cacheWrite;
      const cached = tokens.cacheRead * cacheRead + tokens.cacheWrite * cacheWrite;
      return (uncached * input + cached + tokens.output * output) / 1e6;
    },
    highestCost: (inputTokens, outputTokens) => (inputTokens * highestInput + outputTokens * output) / 1e6,
  };
}

/** Looks in the bundled price list, never on the network. */
export async function findPricing(vendor: string, modelId: string, url?: string): Promise<Pricing | undefined> {
  if (vendor === 'ollama') return fixedPricing({ input: 0, output: 0 });
  const providerId = listedVendors.get(vendor);
  if (providerId) return listedPricing(modelId, { providerId });
  // A model's name says nothing of what some server charges for it, but a public host's address does.
  return url?.startsWith('https:') ? listedPricing(modelId, { providerApiUrl: url }) : undefined;
}

async function listedPricing(modelId: string, where: PriceOptions): Promise<Pricing | undefined> {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const provider = findProvider(where);
  const found = provider && calcPrice({ input_tokens: 0, output_tokens: 0 }, modelId, { provider });
  if (!found) return undefined;
  const prices = pricesFromNow(found.model);
  const highestCost = (inputTokens: number, outputTokens: number): number =>
    Math.max(...prices.map((price) => highestAt(price, inputTokens, outputTokens)));
  return {
    contextTokens: found.model.context_window,
    highestCost,
    cost(tokens) {
      const usage = {
        input_tokens: tokens.input,
        output_tokens: tokens.output,
        cache_read_tokens: tokens.cacheRead,
        cache_write_tokens: tokens.cacheWrite,
        ...(tokens.cacheWriteHour > 0 && { cache_write_1h_tokens: tokens.cacheWriteHour }),
      };
      const highest = highestCost(tokens.input, tokens.output);
      // The two sums round differently, and the bound must hold to the last digit.
      return Math.min(highest, calcPrice(usage, modelId, { provider })?.total_price ?? highest);
    },
  };
}

/** Every price that can still apply: those for each time of day and for later dates, but not superseded ones. */
function pricesFromNow({ prices }: ModelInfo): ModelPrice[] {
  if (!Array.isArray(prices)) return [prices];
  const current = prices.findLastIndex(
    ({ constraint }) => constraint?.type === 'start_date' && Date.parse(constraint.start_date) <= Date.now(),
  );
  return prices.slice(Math.max(current, 0)).map((entry) => entry.prices);
}

/** Charges every token at the dearest rate of its direction, in any tier that this much input can reach. */
function highestAt(price: ModelPrice, inputTokens: number, outputTokens: number): number {
  let inputRate = 0;
  let outputRate = 0;
  let perRequest = 0;
  for (const [unit, listed = 0] of Object.entries(price)) {
    const rate =
      typeof listed === 'number'
        ? listed
        : Math.max(listed.base, ...listed.tiers.filter(({ start }) => inputTokens >= start).map((tier) => tier.price));
    if (unit === 'requests_kcount') perRequest = rate / 1000;
    else if (/^output.*_mtok$/.test(unit)) outputRate = Math.max(outputRate, rate);
    else if (unit.endsWith('_mtok')) inputRate = Math.max(inputRate, rate);
  }
  return (inputTokens * inputRate + outputTokens * outputRate) / 1e6 + perRequest;
}
