import { z } from 'zod';
import { asText } from '../kernel/json.js';
import { misconfigured } from '../kernel/options.js';
import type { Credentials } from '../net/credentials.js';
import { headerValue, secretsOf } from '../net/credentials.js';
import { tryJson } from '../net/exact-json.js';
import { type Toolkit, tool } from '../tool/tool.js';
import { channelTo, exchange, httpUrl, REQUEST_OPTIONS } from './exchange.js';
import { count, KIT_OPTIONS, parseOptions, toolkit } from './kit.js';
import type { SearchToolsOptions } from './options.js';

const SUBJECT = 'searchTools';
const OPTIONS = {
  ...KIT_OPTIONS,
  ...REQUEST_OPTIONS,
  provider: z.enum(['searxng', 'brave']),
  url: httpUrl.optional(),
  apiKey: headerValue.optional(),
  maxResults: count.max(20).default(8),
};
const INPUT = z.object({
  query: z.string().min(1).max(400),
  within: z.enum(['day', 'month', 'year']).optional().describe('Only pages this recent'),
});

type Hit = { title: string; url: string; snippet: string };

interface Provider {
  url?: URL;
  credentials(apiKey: string | undefined): Credentials;
  parameters(search: z.output<typeof INPUT>, maxResults: number): Record<string, string | undefined>;
  /** `answers` stand in if there are no hits. `failures` names each source that gave no answer, and why. */
  reply: z.ZodType<{ hits: Hit[]; answers?: Hit[]; failures?: string[] }>;
  usualWaitMs?: number;
}

const text = z.string().catch('');
/** Older releases give plain text. A translation has `translations` in place of `answer`, and the weather `current`. */
const searxngAnswer = z
  .preprocess(
    (given) => (typeof given === 'string' ? { answer: given } : given),
    z.object({ url: text, answer: text, translations: z.json().optional(), current: z.json().optional() }),
  )
  .transform(
    ({ url, answer, translations, current }): Hit => ({
      title: 'Answer',
      url,
      snippet: answer || JSON.stringify(translations ?? current) || '',
    }),
  );
const searxngInfobox = z
  .object({
    infobox: text,
    content: text,
    urls: z.array(z.object({ url: text })).catch([]),
    attributes: z.array(z.object({ label: text, value: z.json().catch('') })).catch([]),
  })
  .transform(({ infobox, content, urls, attributes }): Hit => {
    const lines = [content, ...attributes.map(({ label, value }) => `${label}: ${asText(value)}`)];
    return { title: infobox, url: urls[0]?.url ?? '', snippet: lines.join('\n').trim() };
  });

const PROVIDERS: Record<SearchToolsOptions['provider'], Provider> = {
  searxng: {
    credentials: (bearer) => ({ bearer }),
    parameters: ({ query, within }) => ({ q: query, format: 'json', time_range: within }),
    reply: z
      .object({
        results: z.array(z.object({ title: text, url: text, content: text })),
        answers: z.array(searxngAnswer).catch([]),
        infoboxes: z.array(searxngInfobox).catch([]),
        unresponsive_engines: z.array(z.array(text)).catch([]),
      })
      .transform(({ results, answers, infoboxes, unresponsive_engines }) => ({
        hits: results.map(({ title, url, content }) => ({ title, url, snippet: content })),
        answers: [...answers.filter(({ snippet }) => snippet), ...infoboxes],
        failures: unresponsive_engines.map(([engine, reason]) => `${engine} (${reason})`),
      })),
  },
  brave: {
    url: new URL('https://api.search.brave.com/res/v1/web/search'),
    credentials(apiKey) {
      if (!apiKey) throw misconfigured(SUBJECT, 'Brave needs "apiKey".');
      return { headers: { 'x-subscription-token': apiKey } };
    },
    parameters: ({ query, within }, maxResults) => ({
      q: query,
      count: String(maxResults),
      text_decorations: 'false',
      freshness: within && { day: 'pd', month: 'pm', year: 'py' }[within],
    }),
    // With nothing found, there is no `web`.
    reply: z
      .object({
        type: z.literal('search'),
        web: z.object({ results: z.array(z.object({ title: text, url: text, description: text })) }).nullish(),
      })
      .transform(({ web }) => ({
        hits: web?.results.map(({ description, ...hit }) => ({ ...hit, snippet: description })) ?? [],
      })),
    // Its limit is by the second, so two searches in one step can reach it, and its 429 may name no wait.
    usualWaitMs: 1000,
  },
};

/** `web_search`, through a SearXNG instance or Brave's API. */
export function searchTools(given: SearchToolsOptions): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { name = 'web', maxResults } = options;
  const provider = PROVIDERS[options.provider];
  const endpoint = options.url ?? provider.url;
  if (!endpoint) throw misconfigured(SUBJECT, 'SearXNG needs "url", as in https://searx.example.com/search.');
  const channel = channelTo(SUBJECT, endpoint, options);
  const credentials = provider.credentials(options.apiKey);

  const search = tool({
    name: `${name}_search`,
    description: 'Search the web. Gives the title, URL and a snippet of each result.',
    input: INPUT,
    effect: 'read',
    untrusted: true,
    outward: true,
    async execute(args, { signal }): Promise<Hit[]> {
      const url = new URL(endpoint);
      for (const [key, value] of Object.entries(provider.parameters(args, maxResults)))
        if (value) url.searchParams.set(key, value);
      const headers = { accept: 'application/json' };
      const { usualWaitMs } = provider;
      const request = { method: 'GET', url, headers, credentials, signal, usualWaitMs };
      const { body, cut } = await exchange(channel, { ...request, effect: 'read' });
      if (cut) throw new Error(`${url.host} answered with over ${body.length} bytes. Raise the toolkit's "maxBytes".`);
      const reply = provider.reply.safeParse(tryJson(body.toString())).data;
      if (!reply)
        throw new Error(`${url.host} did not answer with ${options.provider}'s JSON. Check the toolkit's "url".`);
      const pages = reply.hits.filter((hit) => hit.url);
      const hits = (pages.length > 0 ? pages : (reply.answers ?? [])).slice(0, maxResults);
      // SearXNG answers 200 even with every engine down, and does not say how many it asked.
      if (hits.length === 0 && reply.failures?.length)
        throw new Error(`The search gave no results, and these engines failed: ${reply.failures.join(', ')}.`);
      return hits;
    },
  });
  return toolkit(SUBJECT, options, [search], secretsOf(credentials));
}
