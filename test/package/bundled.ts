/** What a server must do when it runs ./bundled-agents.mjs from a bundle, whichever bundler made it. */
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createClient } from 'perdure/client';
import { expect } from 'vitest';
import { loopback, sendJson } from '../support/loopback.js';
import { tempDir } from '../support/stores.js';

export const MISSING_SLACK = /Slack needs @slack\/web-api.* Run: npm install @slack\/web-api/;
export const MISSING_FILES = /needs files of the perdure package that a bundle cannot hold\. Install perdure \d/;
export const MISSING_SQLITE = /a native module that a bundle cannot hold.*npm install @photostructure\/sqlite@\d/;

/** The environment of those agents, with a server that plays a web site, a model's provider and Slack. */
export async function agentsEnv() {
  const { url } = await loopback(({ url: path }, response) => {
    if (path.includes('conversations.'))
      return sendJson(response, { ok: true, messages: [{ ts: '1.0', text: 'From Slack' }] });
    if (path === '/') return response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Caf&eacute; <b>menu</b>');
    const reply = { choices: [{ delta: { content: 'From a provider' }, finish_reason: 'stop' }] };
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(reply)}\n\n`);
  });
  return { SITE: url, OPENAI_BASE_URL: url, OPENAI_API_KEY: 'dummy-key', TMPDIR: tempDir() };
}

/** How a session ended, as text: its output or its error. */
export async function outcomeOf(url: string, agent: string, input = 'Hi') {
  const { output, error } = await (await createClient({ url, retrySeconds: 0 }).start(agent, input)).settled();
  return JSON.stringify(output ?? error);
}

/** The text of the reply to one message of `useChat`'s. */
export async function chat(url: string, agent: string, text: string, headers: Record<string, string> = {}) {
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text }] }];
  const response = await fetch(`${url}/v1/chat/${agent}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ id: crypto.randomUUID(), messages, trigger: 'submit-message' }),
  });
  const stream = await response.text();
  expect(stream).toMatch(/data: \[DONE\]\n\n$/);
  const chunks = [...stream.matchAll(/^data: (\{.*)$/gm)].map(([, json = '']) => JSON.parse(json));
  return chunks.flatMap(({ type, delta }) => (type === 'text-delta' ? delta : [])).join('');
}

/** All that needs nothing outside the bundle. */
export async function expectServed(url: string) {
  expect(await chat(url, 'greeter', 'Ann')).toBe('Hello, Ann');
  expect(await outcomeOf(url, 'greeter', 'ann@example.com')).toMatch(/^"Hello, \[[^@]*"$/);
  expect(await outcomeOf(url, 'reader')).toBe('["from-yaml","from-csv","function"]');
  expect(await outcomeOf(url, 'provided')).toContain('From a provider');
  expect(await outcomeOf(url, 'fetcher')).toContain('Café menu');
  expect(await outcomeOf(url, 'spawner')).toMatch(/MCP server.*absent/);

  const get = async (path: string) => (await fetch(`${url}/${path}`)).json();
  expect(await get('openapi.json')).toMatchObject({ info: { version: expect.stringMatching(/^\d/) } });

  const page = await fetch(url);
  const script = /src="(.*?)"/.exec(await page.text())?.[1] ?? '';
  expect(new URL('.', page.url).href).toBe(`${url}/`);
  expect(await (await fetch(new URL(script, page.url))).text()).toContain('perdure.key');

  const { supportedInterfaces, url: endpoint = supportedInterfaces[0].url } = await get(
    'a2a/greeter/.well-known/agent-card.json',
  );
  expect(endpoint).toBe(`${url}/a2a/greeter`);
  const message = {
    kind: 'message',
    messageId: crypto.randomUUID(),
    role: 'user',
    parts: [{ kind: 'text', text: 'A2A' }],
  };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'message/send', params: { message } });
  const headers = { 'content-type': 'application/json' };
  expect(await (await fetch(endpoint, { method: 'POST', headers, body })).text()).toContain('Hello, A2A');

  const mcp = new Client({ name: 'test', version: '1.0.0' });
  await mcp.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
  const result = await mcp.callTool({ name: 'run_greeter', arguments: { input: 'MCP' } }).finally(() => mcp.close());
  expect(JSON.stringify(result)).toContain('Hello, MCP');
}
