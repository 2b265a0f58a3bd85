import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAzure } from '@ai-sdk/azure';
import { createDeepSeek } from '@ai-sdk/deepseek';
import { createGroq } from '@ai-sdk/groq';
import { createMistral } from '@ai-sdk/mistral';
import { createOpenAI } from '@ai-sdk/openai';
import { createXai } from '@ai-sdk/xai';
import { expect, onTestFinished, test } from 'vitest';
import type { ModelSpec, Reply } from '../../src/model/types.js';
import { DATA, needData } from '../support/needs.js';
import { MOCK_KEY } from '../support/provider.js';
import { protocolOf, readers, repliesIn, type Said } from '../support/recorded.js';
import { eventStream } from '../support/strict/bedrock.js';
import { serverSentEvents } from '../support/strict/index.js';
import type { Json } from '../support/strict/types.js';
import { ask } from './ask.js';

type Address = { baseURL: string; apiKey: string };
type Route = (address: Address, modelId: string) => ModelSpec;

const named =
  (provider: string): Route =>
  ({ baseURL, apiKey }, modelId) => ({ id: `${provider}/${modelId}`, baseUrl: baseURL, apiKey });

/** By the package that a file's name starts with, and the protocol of its events. */
const routes: Record<string, Route> = {
  'amazon-bedrock bedrock': (address) =>
    createAmazonBedrock({ ...address, region: 'us-east-1' })('us.anthropic.claude-sonnet-4-5-20250929-v1:0'),
  'anthropic anthropic': named('anthropic'),
  'azure responses': (address, id) => createAzure(address)(id),
  'azure chat': (address, id) => createAzure(address).deepseek(id),
  'deepseek chat': (address, id) => createDeepSeek(address)(id),
  'google google': named('google'),
  'groq chat': (address, id) => createGroq(address)(id),
  'mistral chat': (address, id) => createMistral(address)(id),
  'openai responses': named('openai'),
  'openai chat': (address, id) => createOpenAI(address).chat(id),
  'openai-compatible chat': named('compat'),
  'xai responses': (address, id) => createXai(address).responses(id),
  'xai chat': (address, id) => createXai(address).chat(id),
};

/** Recorded errors, with the status that each body comes with, and the kind of failure that it is. */
const errors = {
  'openai--openai-error.1.chunks.txt': { status: 200, kind: 'auth' },
  'openai--openai-error.1.json': { status: 429, kind: 'auth' },
  'openai--reasoning-model-legacy-parameter-error.json': { status: 400, kind: 'rejected' },
  'openai--reasoning-model-temperature-error.json': { status: 400, kind: 'rejected' },
};

const notReplayed = {
  'anthropic--anthropic-web-fetch-tool.error.json': 'It is a reply that was not streamed, and Perdure always streams.',
  'openai--openai-custom-tool.1.chunks.txt':
    "It calls one of OpenAI's custom tools, which take free text. Perdure offers only tools that take JSON.",
};

// The tests are named for the files, so the folder is read before there is a test to skip.
const folder = join(DATA, 'provider-streams');
const files = existsSync(folder) ? readdirSync(folder) : [];
const read = (file: string) => readFileSync(join(folder, file), 'utf8');

const cases = files
  .filter((file) => file.endsWith('.txt') && !(file in errors) && !(file in notReplayed))
  .flatMap((file) => {
    const replies = repliesIn(read(file));
    const protocol = protocolOf(replies[0]);
    const [provider] = file.split('--');
    const own = { file, through: provider, route: routes[`${provider} ${protocol}`], protocol, replies };
    const alsoCompat = protocol === 'chat' && provider !== 'openai-compatible';
    return [own, ...(alsoCompat ? [{ ...own, through: 'compat', route: named('compat') }] : [])].filter(
      ({ route }) => route,
    );
  });

/** Answers every request with the same bytes. */
async function serve(status: number, contentType: string, body: Uint8Array | string): Promise<Address> {
  const server = createServer((request, response) => {
    request.resume().on('end', () => response.writeHead(status, { 'content-type': contentType }).end(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, apiKey: MOCK_KEY };
}

function serveEvents(events: Json[]) {
  const protocol = protocolOf(events);
  const { contentType, frame } = protocol === 'bedrock' ? eventStream : serverSentEvents;
  return serve(200, contentType, Buffer.concat([...events, ...(protocol === 'chat' ? ['[DONE]'] : [])].map(frame)));
}

function saidIn({ content, finish, usage }: Reply): Omit<Said, 'cited'> {
  const all = (wanted: string): Json[] => content.filter(({ type }) => type === wanted);
  return {
    text: all('text')
      .map(({ text }) => text)
      .join(''),
    calls: all('call').map(({ tool, args, problem }) => ({ tool, args, problem })),
    providerCalls: all('provider-call').map(({ id }) => id),
    finish,
    usage: usage && {
      inputTokens: usage.inputTokens,
      cachedInputTokens: usage.cachedInputTokens ?? 0,
      outputTokens: usage.outputTokens,
    },
  };
}

test('every recorded file is replayed, or has a reason not to be', (context) => {
  const covered = [...cases.map(({ file }) => file), ...Object.keys(errors), ...Object.keys(notReplayed)];
  expect(new Set(covered)).toEqual(new Set(readdirSync(needData(context, 'provider-streams'))));
});

for (const { file, through, route, protocol, replies } of cases) {
  test(`${file} replays through ${through}`, async () => {
    for (const events of replies) {
      const { cited, ...said } = readers[protocol](events);
      const modelId = events
        .map((event) => (event.message ?? event.response ?? event).model ?? event.modelVersion)
        .find(Boolean);
      const names = new Set(said.calls.map(({ tool }) => tool));
      const tools = [...names].map((name) => ({ name, description: name, inputSchema: { type: 'object' as const } }));
      const { reply, failure, shown } = await ask(route(await serveEvents(events), modelId), { tools });
      expect(failure).toBeUndefined();
      expect(saidIn(reply)).toEqual(said);
      expect(shown.join('')).toBe(said.text);
      const field = (type: string, name: string) =>
        reply.content.flatMap((part) => (part.type === type ? part[name] : []));
      expect(field('provider-result', 'id').sort()).toEqual(said.providerCalls.toSorted());
      expect(field('source', 'url')).toEqual(expect.arrayContaining(cited));
    }
  });
}

test.for(Object.entries(errors))("%s fails with the service's own words", async ([file, { status, kind }], context) => {
  needData(context, 'provider-streams');
  const events = status === 200 ? repliesIn(read(file))[0] : [JSON.parse(read(file))];
  const address = await (status === 200 ? serveEvents(events) : serve(status, 'application/json', read(file)));
  const { failure } = await ask(named('openai')(address, 'gpt-5'));
  const [sentence] = events.find(({ error }) => error).error.message.split('.');
  expect(failure).toMatchObject({ kind, message: expect.stringContaining(sentence) });
});

test.for(['openai-compatible--xai-text.chunks.txt', 'openai-compatible--xai-tool-call.chunks.txt'])(
  "%s costs what xAI's own charge says",
  async (file, context) => {
    needData(context, 'provider-streams');
    const [events] = repliesIn(read(file));
    const { baseURL, apiKey } = await serveEvents(events);
    const price = { input: 0.3, output: 0.5, cacheRead: 0.075 };
    const { reply } = await ask({ id: 'compat/grok-3-mini', baseUrl: baseURL, apiKey, price });
    expect(reply.usage.usd).toBeCloseTo(events.at(-1).usage.cost_in_usd_ticks / 1e10, 9);
  },
);
