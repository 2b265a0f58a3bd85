/**
 * Servers on loopback, which close when the test ends.
 *
 *   const { call, client, newKey } = await openServer({ agents: [echo] });
 *   const { status, body } = await call('POST', '/v1/sessions', { agent: 'echo', input: 'Hi' });
 */
import { agent, type RuntimeOptions, tool, workflow } from 'perdure';
import { type ClientOptions, createClient } from 'perdure/client';
import { type Role, type ServeOptions, serve } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { Keys, mintKey } from '../../src/store/keys.js';
import { openRuntime } from './runtime.js';

export const echo = workflow({ name: 'echo', run: async (_ctx, input) => input });

/** An agent that asks to charge when it is told "charge", and repeats any other message. */
export function billing() {
  const charges: unknown[] = [];
  const charge = tool({
    name: 'charge',
    description: 'Charge.',
    input: z.object({ cents: z.number() }),
    approval: true,
    execute: (args) => `Charge ${charges.push(args)}`,
  });
  const model = scriptedModel(({ input, messages }) =>
    input === 'charge' && messages.at(-1)?.role === 'user' ? { tool: 'charge', args: { cents: 5 } } : `Heard ${input}`,
  );
  return { charges, support: agent({ name: 'support', model, tools: [charge] }) };
}

export async function openServer(runtimeOptions: RuntimeOptions = {}, options: ServeOptions = {}) {
  const runtime = await openRuntime({ agents: [echo], ...runtimeOptions });
  const logLines: string[] = [];
  const server = await serve(runtime, { port: 0, log: { write: (line) => logLines.push(line) }, ...options });
  onTestFinished(() => server.close({ graceSeconds: 0 }));
  const { url } = server;
  const keys = new Keys(runtime.core.store.database);

  /** Requests with one key. A string or bytes go as they are, and any other body as JSON. */
  const as =
    (key?: string) =>
    async (method: string, path: string, given?: unknown, headers: Record<string, string> = {}) => {
      const response = await fetch(url + path, {
        method,
        headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers },
        body: typeof given === 'string' || given instanceof Uint8Array ? given : JSON.stringify(given),
      });
      const text = await response.text();
      const body = /[/+]json\b(?!-)/.test(response.headers.get('content-type') ?? '') ? JSON.parse(text) : undefined;
      return { status: response.status, headers: response.headers, text, body };
    };

  return {
    runtime,
    server,
    url,
    keys,
    logLines,
    as,
    call: as(),
    client: (clientOptions: Partial<ClientOptions> = {}) => createClient({ url, ...clientOptions }),
    async newKey(role: Role, tenant = 'default', name?: string) {
      const key = mintKey();
      return { key, call: as(key), ...(await keys.add(key, { tenant, role, name })) };
    },
  };
}

/** Opens an event stream, to be read as raw text. */
export async function openStream(url: string, headers: Record<string, string> = {}) {
  const response = await fetch(url, { headers: { accept: 'text/event-stream', ...headers } });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const close = async () => reader?.cancel().catch(() => {});
  onTestFinished(close);
  let text = '';
  /** All the text so far, once it matches. Without a pattern, once the stream has ended cleanly. */
  async function read(pattern?: RegExp) {
    while (!pattern?.test(text)) {
      const { value } = (await reader?.read()) ?? {};
      if (value === undefined && pattern) throw new Error(`The stream ended without ${pattern}:\n${text}`);
      if (value === undefined) break;
      text += value;
    }
    return text;
  }
  return { response, read, close };
}
