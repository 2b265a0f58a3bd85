import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Toolkit } from 'perdure';
import { onTestFinished } from 'vitest';

/** A toolkit's tools, to be called without an agent. It is closed when the test ends. */
export async function openToolkit(toolkit: Toolkit, whom: object = {}) {
  onTestFinished(() => toolkit.close?.());
  const list = () => toolkit.tools({ tenant: 'default', ...whom } as never);
  const tools = new Map((await list()).map((tool) => [tool.name, tool]));
  const call = async (name: string, args = {}, { signal = new AbortController().signal, uid = 'one' } = {}) =>
    tools.get(name)?.execute(args, { ...whom, idempotencyKey: 'key-1', signal, turn: { session: { uid } } } as never);
  return { tools, call, list };
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export interface Exchange {
  params: { name: string; _meta: Record<string, unknown> };
  reply(result: object): void;
  /** Resolves once the client has read the message. */
  notify(method: string, params?: object): Promise<unknown>;
  cut(): void;
}

/** An MCP server over HTTP that misbehaves on demand, as the reference servers cannot. */
export async function unrulyServer(tools: object[], onCall: (exchange: Exchange, index: number) => unknown) {
  const sessions = new Set<string>();
  const heard = new EventEmitter();
  const calls: Exchange['params'][] = [];
  const origin = await listen(async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const { id, method, params } = (await json(request)) as { id?: string; method?: string; params: never };
    const session = method === 'initialize' ? randomUUID() : String(request.headers['mcp-session-id']);
    if (method === 'initialize') sessions.add(session);
    if (!sessions.has(session)) return void response.writeHead(request.headers['mcp-session-id'] ? 404 : 400).end();
    heard.emit(method ?? `reply ${id}`, params, request.headers);
    if (id === undefined || !method) return void response.writeHead(202).end();
    response.writeHead(200, { 'content-type': 'text/event-stream', 'mcp-session-id': session }).flushHeaders();
    const send = (message: object) => response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`);
    const reply = (result: object) => {
      send({ id, result });
      response.end();
    };
    const serverInfo = { name: 'unruly', version: '1' };
    if (method === 'initialize')
      return reply({ protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo });
    if (method === 'tools/list')
      return reply({ tools: tools.map((tool) => ({ inputSchema: { type: 'object' }, ...tool })) });
    if (method !== 'tools/call') return reply({});
    const notify = (name: string, body = {}) => {
      const ping = randomUUID();
      send({ method: name, params: body });
      send({ id: ping, method: 'ping' });
      return once(heard, `reply ${ping}`);
    };
    onCall(
      { params, reply, notify, cut: () => response.write(':\n\n', () => response.destroy()) },
      calls.push(params) - 1,
    );
  });
  return { url: `${origin}/mcp`, calls, heard, forget: () => sessions.clear() };
}

export const said = (text: string) => ({ content: [{ type: 'text', text }] });

export function isRunning(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** For NODE_OPTIONS: makes a Node program add its process id to a file. */
export function recordPid(path: string) {
  const code = `import { appendFileSync as add } from 'node:fs'; add(${JSON.stringify(path)}, process.pid + ' ');`;
  return `--import=data:text/javascript;base64,${Buffer.from(code).toString('base64')}`;
}
