import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createOpenAI } from '@ai-sdk/openai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { embedderOf } from '../../src/memory/embedder.js';
import { scopeOf } from '../../src/memory/rows.js';
import { nearest } from '../../src/memory/vector-search.js';
import { copyStore } from '../../src/store/copy/copy.js';
import { need } from '../support/needs.js';
import { query } from '../support/postgres-server.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';

const meaning = (text: string) => [/dog|puppy/, /tea|drink/, /rain/].map((topic) => (topic.test(text) ? -1 : 0));
const embedding = (texts: string[]) => texts.map(meaning);
const FACTS = ['a puppy', 'green tea', 'room 101'].map((text) => ({ id: text, text }));
const ids = async (memory, words) => (await memory.recall(words)).map(({ id }) => id);

onEachStore('search by meaning', (newDb, kind) => {
  test('finds by meaning and by words, in its own scope only', async () => {
    const runtime = await openRuntime({ db: await newDb(), embedding });
    await runtime.memory('m').rememberAll(FACTS);
    await runtime.memory('other').remember({ text: 'a dog' });
    expect([await ids(runtime.memory('m'), 'dog'), await ids(runtime.memory('m'), '101')]).toEqual([
      ['a puppy'],
      ['room 101'],
    ]);
  });

  test('loses nothing while the model is away, and catches up with a refresh, as after a change of model', async () => {
    const errors = [];
    let embed = (_texts: string[]): number[][] => [];
    const runtime = await openRuntime({
      db: await newDb(),
      embedding: (texts) => embed(texts),
      onError: (error) => errors.push(error),
    });
    const memory = runtime.memory('m');
    await memory.rememberAll(FACTS);
    expect([await ids(memory, 'puppy'), errors[0].code]).toEqual([['a puppy'], 'embedding_failed']);
    for (const next of [embedding, (texts: string[]) => texts.map((text) => [0, ...meaning(text)])]) {
      embed = next;
      expect(await ids(memory, 'dog')).toEqual([]);
      expect([(await memory.refresh()).embedded, (await memory.refresh()).embedded]).toEqual([3, 0]);
      expect(await ids(memory, 'dog')).toEqual(['a puppy']);
    }
  });

  test("the database's extension gives the cosines that the built-in search gives, and does not hinder a copy", async (context) => {
    const db = await newDb();
    if (kind === 'postgres') {
      const available = await query(db, "select 1 from pg_available_extensions where name = 'vector'");
      need(context, available.length > 0, 'pgvector is not installed in this PostgreSQL');
    }
    const waves = (texts: string[]) => texts.map((text) => [1, 2, 3, 4, 5].map((n) => Math.sin(n * Number(text))));
    const runtime = await openRuntime({ db, embedding: waves });
    const numbers = (from) => Array.from({ length: 700 }, (_, n) => ({ text: String(from + n) }));
    for (const from of [0, 700]) await runtime.memory('m').rememberAll(numbers(from));
    if (kind === 'postgres') await query(db, 'create extension vector');
    const engine = await runtime.core.memories.engine();
    expect(engine).toBe(kind === 'sqlite' ? 'sqlite-vec' : 'pgvector');
    await runtime.memory('m').rememberAll(numbers(1400));
    // A dump is restored with no search path.
    if (kind === 'postgres')
      await query(db, "set search_path = ''; update perdure.memory_vectors set embedding = embedding where number = 1");

    const [asked] = await embedderOf(waves)(['2050']);
    const search = (engine) => nearest(runtime.core.store.database, engine, scopeOf('default', 'm').key, asked, 20);
    const expected = [...(await search('built-in')).values()].map((cosine) => expect.closeTo(cosine, 5));
    const found = await search(engine);
    expect([expected.length, [...found.values()], found.get(2051)]).toEqual([20, expected, expect.closeTo(1, 5)]);
    expect((await copyStore(db, sqliteDb())).rows.memory_vectors).toBe(2100);
  });
});

test.for([
  ['openai/e', '/v1/embeddings'],
  ['compat/e', '/v1/embeddings'],
  ['ollama/e', '/v1/embeddings'],
  ['google/e', '/v1beta/models/e:batchEmbedContents'],
  ['an AI SDK object', '/v1/embeddings'],
])('%s is called on the wire', async ([name, path]) => {
  const paths = [];
  const server = createServer(async (request, response) => {
    const { input = [], requests = [], content } = Object(await json(request));
    const values = ({ parts }) => ({ values: meaning(parts[0].text) });
    paths.push(request.url);
    response.setHeader('content-type', 'application/json').end(
      JSON.stringify({
        data: input.map((text) => ({ embedding: meaning(text) })),
        embeddings: requests.map((each) => values(each.content)),
        embedding: content && values(content),
      }),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = {
    OPENAI_BASE_URL: `${url}/v1`,
    OLLAMA_HOST: url,
    GOOGLE_GEMINI_BASE_URL: url,
    OPENAI_API_KEY: 'dummy',
    GEMINI_API_KEY: 'dummy',
    OLLAMA_API_KEY: 'dummy',
  };
  for (const [variable, value] of Object.entries(env)) vi.stubEnv(variable, value);
  onTestFinished(() => void vi.unstubAllEnvs());

  const object = createOpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy' }).embeddingModel('e');
  const memory = (await openRuntime({ embedding: name.includes('/') ? name : object })).memory('m');
  await memory.rememberAll(FACTS);
  expect([await ids(memory, 'a drink'), paths[0]]).toEqual([['green tea'], path]);
});

test('a provider without embeddings is refused at the start', async () => {
  await expect(openRuntime({ embedding: 'anthropic/claude' })).rejects.toThrow(/openai\/ID/);
});
