import { z } from 'zod';
import { misconfigured } from '../kernel/options.js';
import type { Credentials } from '../net/credentials.js';
import { headerValue, secretsOf } from '../net/credentials.js';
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
  hits: z.ZodType<Hit[]>;
}

const text = z.string().catch('');
const PROVIDERS: Record<SearchToolsOptions['provider'], Provider> = {
  searxng: {
    credentials: (bearer) => ({ bearer }),
    parameters: ({ query, within }) => ({ q: query, format: 'json', time_range: within }),
    hits: z
      .object({ results: z.array(z.object({ title: text, url: text, content: text })) })
      .transform(({ results }) => results.map(({ title, url, content }) => ({ title, url, snippet: content }))),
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
    hits: z
      .object({
        type: z.literal('search'),
        web: z.object({ results: z.array(z.object({ title: text, url: text, description: text })) }).nullish(),
      })
      .transform(({ web }) => web?.results.map(({ description, ...hit }) => ({ ...hit, snippet: description })) ?? []),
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
      const { body } = await exchange(channel, { method: 'GET', effect: 'read', url, headers, credentials, signal });
      try {
        const hits = provider.hits.parse(JSON.parse(body.toString()));
        return hits.filter((hit) => hit.url).slice(0, maxResults);
      } catch {
        throw new Error(`${url.host} did not answer with ${options.provider}'s JSON. Check the toolkit's "url".`);
      }
    },
  });
  return toolkit(SUBJECT, options, [search], secretsOf(credentials));
}
