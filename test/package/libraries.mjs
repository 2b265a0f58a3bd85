// Uses each library that scripts/bundle-libraries.mjs bundles, through Perdure's public interface.
// scripts/check-package.mjs runs this in a project that has installed only the tarball.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { agent, createRuntime, prompt } from 'perdure';
import { fromA2A } from 'perdure/a2a';
import { readDataset } from 'perdure/evals';
import { serve } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { httpTools, mcpTools } from 'perdure/toolkits';

const item = { type: 'message', id: 'm1' };
/** The shortest stream in which each provider says "Hello", by the end of its path. */
const STREAMS = {
  '/responses': [
    { type: 'response.output_item.added', output_index: 0, item },
    { type: 'response.output_text.delta', item_id: item.id, delta: 'Hello' },
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: { usage: { input_tokens: 1, output_tokens: 1 } } },
  ],
  '/chat/completions': [{ choices: [{ delta: { content: 'Hello' }, finish_reason: 'stop' }] }],
  '?alt=sse': [{ candidates: [{ content: { parts: [{ text: 'Hello' }] }, finishReason: 'STOP' }] }],
};
const site = createServer(({ url }, response) => {
  const [, events] = Object.entries(STREAMS).find(([end]) => url.endsWith(end)) ?? [];
  if (!events) return response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Caf&eacute; <b>menu</b></p>');
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
});
await once(site.listen(0, '127.0.0.1'), 'listening');
const host = `127.0.0.1:${site.address().port}`;
const url = `http://${host}`;
Object.assign(process.env, {
  OPENAI_API_KEY: 'dummy-key',
  OPENAI_BASE_URL: url,
  GEMINI_API_KEY: 'dummy-key',
  GOOGLE_GEMINI_BASE_URL: url,
});

async function outputOf(definition, prepare) {
  const runtime = await createRuntime({ db: ':memory:', agents: [definition] });
  await prepare?.(runtime);
  const state = await (await runtime.start(definition.name, 'Hi')).settled();
  await runtime.close();
  assert.equal(state.status, 'completed', JSON.stringify(state));
  return state.output;
}

function resultOf(toolkit, tool, args) {
  const model = scriptedModel([{ tool, args }, ({ results }) => results[0]]);
  return outputOf(agent({ name: 'caller', model, tools: [toolkit] }));
}

// @ai-sdk/openai, @ai-sdk/openai-compatible and @ai-sdk/google
for (const model of ['openai/gpt-5', 'compat/m', 'google/gemini-2.5-flash'])
  assert.equal(await outputOf(agent({ name: 'greeter', model })), 'Hello');

// html-to-text
assert.match(await resultOf(httpTools({ hosts: [host] }), 'http_get', { url }), /Café menu/);

// csv-parse
writeFileSync('cases.csv', 'input,expected\n"One, two",three\n');
assert.equal((await readDataset('cases.csv'))[0].input, 'One, two');

// liquidjs and diff
const shopkeeper = agent({
  name: 'shopkeeper',
  model: scriptedModel([({ instructions }) => instructions]),
  instructions: prompt('shop', { variables: { shop: 'Acme' } }),
});
const instructions = await outputOf(shopkeeper, async ({ prompts }) => {
  await prompts.save('shop', 'Be brief.');
  await prompts.save('shop', 'Be brief.\nYou answer for {{ shop | upcase }}.');
  const { lines } = await prompts.diff('shop', 1, 2);
  assert.equal(lines.map(({ change }) => change).join(), 'same,added');
});
assert.match(instructions, /You answer for ACME/);

// Both sides of @a2a-js/sdk, and @modelcontextprotocol/client and /server over HTTP and over stdio
writeFileSync('greeter.yaml', 'name: greeter\nmodel: compat/m\n');
const served = await createRuntime({ db: ':memory:', agents: [agent({ name: 'greeter', model: 'compat/m' })] });
const server = await serve(served, { port: 0 });
assert.equal(await outputOf(fromA2A(`${server.url}/a2a/greeter`, { name: 'remote' })), 'Hello');
for (const greeter of [
  { url: `${server.url}/mcp` },
  { command: 'perdure', args: ['mcp', 'greeter.yaml', '--db', 'mcp.db'], env: { OPENAI_BASE_URL: url } },
])
  assert.match(await resultOf(mcpTools({ greeter }), 'run_greeter', { input: 'Hi' }), /Hello/);
await server.close();
await served.close();
site.close();
