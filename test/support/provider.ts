/**
 * A model provider on loopback that speaks four wire protocols from one script.
 *
 *   const provider = await mockProvider([{ calls: [{ tool: 'charge', args: { cents: 42 } }] }, 'Done.']);
 *   agent({ model: provider.model('anthropic'), … });   // or 'compat/m', in a process that has provider.env
 *   expect(provider.requests[1].body.messages).toEqual(…);
 *
 * It closes when the test ends.
 */
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { ModelOptions } from '../../src/model/types.js';
import { errorBody, toWire } from './provider-wire.js';

/** By model prefix: OpenAI Responses, Chat Completions, Anthropic Messages and Gemini. */
export const protocols = ['openai', 'compat', 'anthropic', 'google'] as const;
export type Protocol = (typeof protocols)[number];

export const MOCK_KEY = 'dummy-key-for-tests';

export interface ScriptedReply {
  reasoning?: { text?: string; signature?: string; redacted?: string }[];
  /** A list is streamed piece by piece. */
  text?: string | string[];
  /** A string in `args` goes on the wire as it is. An `id` of null is left out; by default each call has its own. */
  calls?: { tool: string; args?: unknown; id?: string | null; signature?: string }[];
  /** By default 10 in and 5 out; null sends none. `input` includes the cached tokens. */
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number } | null;
  finish?: 'stop' | 'length' | 'refusal';
  /** Instead of finishing: end the response, break the socket, report an overload, or stay silent. */
  cut?: 'close' | 'reset' | 'overload' | 'hang';
  /** Answers with an HTTP error instead. `body` replaces the protocol's usual one. */
  error?: { status: number; message?: string; code?: string; headers?: Record<string, string>; body?: unknown };
  /** Sends these server-sent events instead. */
  events?: (object | string)[];
}

export interface RecordedRequest {
  /** Counts from 0. */
  index: number;
  protocol: Protocol;
  path: string;
  headers: IncomingHttpHeaders;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into the bodies of four protocols
  body: any;
  /** Resolves when the response has ended, or the client has hung up. */
  closed: Promise<unknown>;
}

type Entry = ScriptedReply | string;
/** A list is answered in order, and a request past its end gets a 400. A function may hold a reply back. */
export type Script = Entry[] | ((request: RecordedRequest) => Entry | Promise<Entry>);

/** Outside a test, as in `beforeAll`, pass `keepOpen` and call `close`. */
export async function mockProvider(script: Script, { keepOpen = false } = {}) {
  const requests: RecordedRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const path = incoming.url ?? '';
    const protocol = protocolOf(path);
    const closed = new Promise((resolve) => response.on('close', resolve));
    try {
      const body = await json(incoming);
      const request = { index: requests.length, protocol, path, headers: incoming.headers, body, closed };
      requests.push(request);
      server.emit('recorded');
      const entry = typeof script === 'function' ? await script(request) : script[request.index];
      if (entry === undefined) throw new Error(`The script has no reply for request ${request.index + 1}`);
      respond(response, protocol, typeof entry === 'string' ? { text: entry } : entry, request.index);
    } catch (error) {
      respond(response, protocol, { error: { status: 400, message: String(error) } }, 0);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const close = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  if (!keepOpen) onTestFinished(close);

  return {
    url: `${origin}/v1`,
    requests,
    /** Points every provider at this server. */
    env: {
      OPENAI_BASE_URL: `${origin}/v1`,
      ANTHROPIC_BASE_URL: origin,
      GOOGLE_GEMINI_BASE_URL: origin,
      OLLAMA_HOST: origin,
      OPENAI_API_KEY: MOCK_KEY,
      ANTHROPIC_API_KEY: MOCK_KEY,
      GEMINI_API_KEY: MOCK_KEY,
    },
    /** A model that needs no environment. It has no price unless `options` gives one, or a real model's `id`. */
    model(protocol: Protocol = 'compat', options: Partial<ModelOptions> = {}): ModelOptions {
      return { id: `${protocol}/mock`, baseUrl: `${origin}/v1`, apiKey: MOCK_KEY, ...options };
    },
    /** Waits until `count` requests have arrived, and gives the last of them. */
    async received(count = 1) {
      while (requests.length < count) await once(server, 'recorded');
      return requests[count - 1];
    },
    close,
  };
}

function protocolOf(path: string): Protocol {
  if (path.includes(':streamGenerateContent')) return 'google';
  if (path.endsWith('/messages')) return 'anthropic';
  return path.endsWith('/responses') ? 'openai' : 'compat';
}

function respond(response: ServerResponse, protocol: Protocol, reply: ScriptedReply, serial: number) {
  if (reply.error) {
    const { status, message = `Error ${status}`, code, headers, body } = reply.error;
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(typeof body === 'string' ? body : JSON.stringify(body ?? errorBody(protocol, status, message, code)));
    return;
  }
  const { body, ending, overload } = toWire(protocol, reply, serial);
  const last = reply.cut === 'overload' ? [overload] : reply.cut ? [] : ending;
  const stream = (reply.events ?? [...body, ...last]).map(serverSentEvent).join('');
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  if (reply.cut === 'reset') response.write(stream, () => response.destroy());
  else if (reply.cut === 'hang') response.write(stream);
  else response.end(stream);
}

function serverSentEvent(event: object | string) {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  return `${'type' in event ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}
