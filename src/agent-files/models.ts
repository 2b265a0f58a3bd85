import { z } from 'zod';
import { amount, count, flag, keys, positive, text } from './fields.js';

export const modelSpec = z
  .union([
    text,
    keys(
      {
        price: keys({ cacheRead: amount, cacheWrite: amount }, { input: amount, output: amount }),
        maxOutputTokens: count,
        toolMode: z.enum(['native', 'text']),
        temperature: amount,
        baseUrl: text,
        apiKey: text,
        providerOptions: z.record(z.string(), z.record(z.string(), z.json())),
        idleSeconds: positive,
        cache: flag,
        rateLimit: keys({ requestsPerMinute: count, tokensPerMinute: count }),
      },
      { id: text },
    ),
  ])
  .meta({ id: 'modelSpec', description: 'provider/model, as in openai/gpt-5, or { id } with options.' });

export const model = z.union([modelSpec, keys({}, { role: text })]);
