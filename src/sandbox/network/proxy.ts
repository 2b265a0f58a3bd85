import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request as plainRequest,
  type ServerResponse,
  STATUS_CODES,
} from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';
import { checkKeys, misconfigured } from '../../kernel/options.js';
import { NetworkGuard } from '../../net/guard.js';
import { portOf } from '../../net/hosts.js';
import type { ProxiedRequest, SandboxNetwork } from '../backend.js';
import { type Credential, hostKey, mask, masking, readCredentials } from './credentials.js';

const SUBJECT = 'Sandbox network';
const MAX_CONNECTIONS = 64;
/** For each command. More are refused, so that none goes unlogged. */
export const MAX_REQUESTS = 2000;
const MAX_TARGET_LENGTH = 300;
/** Linux cuts a longer socket path short, in silence. */
const MAX_SOCKET_PATH_BYTES = 107;
const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;

/** Throws if the rules are not sound. */
export function readNetwork(network: SandboxNetwork): { guard: NetworkGuard; credentials: Map<string, Credential> } {
  checkKeys(SUBJECT, network, ['hosts', 'privateAddresses', 'credentials']);
  const guard = new NetworkGuard(SUBJECT, network);
  return { guard, credentials: readCredentials(network, guard) };
}

/** One sandbox's only way out: an HTTP proxy on a Unix socket. */
export class EgressProxy {
  readonly #guard: NetworkGuard;
  readonly #credentials: Map<string, Credential>;
  readonly #server = createServer({ requestTimeout: 0 });
  readonly #clients = new Set<Socket>();
  #requests: ProxiedRequest[] = [];

  private constructor(network: SandboxNetwork) {
    ({ guard: this.#guard, credentials: this.#credentials } = readNetwork(network));
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.on('connection', (client) => {
      this.#clients.add(client);
      client.on('error', () => {}).on('close', () => this.#clients.delete(client));
    });
    this.#server.on('request', (request, response) => {
      const refuse = (status: number, text: string): unknown =>
        response.headersSent ? response.destroy() : response.writeHead(status, { connection: 'close' }).end(text);
      void this.#handle(request, () => this.#forward(request, response), refuse);
    });
    this.#server.on('connect', (request, client, head) => {
      const refuse = (status: number, text: string): unknown =>
        client.resume().end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n${text}`);
      void this.#handle(request, () => this.#tunnel(request, client, head), refuse);
    });
  }

  /** The folder around `path` decides who may connect. */
  static async listen(path: string, network: SandboxNetwork): Promise<EgressProxy> {
    if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES)
      throw misconfigured(SUBJECT, `${path} is too long for a socket. Give the back end a shorter "directory".`);
    const proxy = new EgressProxy(network);
    await once(proxy.#server.listen(path).unref(), 'listening');
    proxy.#server.on('error', () => {});
    chmodSync(path, 0o666);
    return proxy;
  }

  /** Cuts every connection, and gives the log since the last call. */
  endCommand(): ProxiedRequest[] {
    for (const client of this.#clients) client.destroy();
    return this.#requests.splice(0).map((request) => ({ ...request }));
  }

  async close(): Promise<void> {
    this.endCommand();
    await new Promise((resolve) => this.#server.close(resolve));
  }

  async #handle(
    { method = '', url = '' }: IncomingMessage,
    pass: () => Promise<number>,
    refuse: (status: number, text: string) => unknown,
  ): Promise<void> {
    // Queries and passwords are where tokens go.
    const target = url.replace(/[?#].*/, '').replace(/\/\/[^/]*@/, '//');
    const entry: ProxiedRequest = { method, target: target.slice(0, MAX_TARGET_LENGTH) };
    if (this.#requests.length <= MAX_REQUESTS) this.#requests.push(entry);
    try {
      if (this.#requests.length > MAX_REQUESTS) throw forbidden(`A command may make ${MAX_REQUESTS} requests.`);
      entry.status = await pass();
    } catch (error) {
      const denied = isPerdureError(error, 'forbidden');
      // A system's message would name the address that a host led to.
      const code = error instanceof Error && 'code' in error ? String(error.code) : 'no reply';
      entry.status = denied ? 403 : 502;
      entry.refused = isPerdureError(error) ? messageOf(error).slice(0, 500) : `The request failed: ${code}.`;
      refuse(entry.status, `${entry.refused}\n`);
    }
  }

  async #tunnel({ url = '' }: IncomingMessage, client: Duplex, head: Buffer): Promise<number> {
    const [, host, port] = /^(.+):(\d{1,5})$/.exec(url) ?? [];
    if (!host) throw forbidden('A tunnel needs a host and a port.');
    const upstream = await this.#guard.connect(host, Number(port), closeSignal(client));
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    upstream.write(head);
    pipeline(client, upstream, () => {});
    pipeline(upstream, client, () => {});
    return 200;
  }

  async #forward(request: IncomingMessage, response: ServerResponse): Promise<number> {
    const { method, url = '' } = request;
    if (!url.startsWith('http://') || !URL.canParse(url)) throw forbidden('The proxy needs a whole http:// URL.');
    if (method === 'TRACE') throw forbidden('TRACE is refused, since it echoes headers.');
    const asked = new URL(url);
    const credential = this.#credentials.get(hostKey(asked));
    const origin = credential?.origin ?? new URL(asked.origin);
    const signal = closeSignal(response);
    const { lookup } = await this.#guard.resolve(origin.hostname, portOf(origin));
    const outgoing = (origin.protocol === 'https:' ? secureRequest : plainRequest)(origin, {
      method,
      path: asked.pathname + asked.search,
      // `Host` is the checked one, or code could reach another site behind the same address.
      headers: { ...endToEnd(request.headers), host: origin.host, ...(credential && withCredential(credential)) },
      lookup,
      signal,
      agent: false,
    });
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('response', resolve).on('error', reject);
      request.pipe(outgoing.on('close', () => reject(new Error('closed'))));
    });
    return relay(reply, response, credential?.secrets ?? []);
  }
}

const forbidden = (message: string): PerdureError => new PerdureError('forbidden', message);

/** A compressed reply could not be searched for the secret. */
const withCredential = ({ headers }: Credential): object => ({ 'accept-encoding': 'identity', ...headers });

function relay(reply: IncomingMessage, response: ServerResponse, secrets: readonly string[]): number {
  const { statusCode = 502 } = reply;
  const { 'transfer-encoding': _framing, ...headers } = endToEnd(reply.headers);
  const masked = Object.entries(headers).map(([name, value = '']) => [
    name,
    [value].flat().map((one) => mask(one, secrets)),
  ]);
  response.writeHead(statusCode, Object.fromEntries(masked));
  pipeline(secrets.length > 0 ? [reply, masking(secrets), response] : [reply, response], () => {});
  return statusCode;
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

function closeSignal(stream: Duplex | ServerResponse): AbortSignal {
  const closed = new AbortController();
  stream.once('close', () => closed.abort());
  return closed.signal;
}
