import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from 'node:http';
import { type Agent, request as secureRequest } from 'node:https';
import { isIPv4 } from 'node:net';
import { pipeline, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip, type Zlib } from 'node:zlib';
import { isPerdureError, messageOf, PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import type { NetworkGuard } from './guard.js';
import { portOf } from './hosts.js';
import { tunnelAgent } from './proxy-agent.js';
import { specialRange } from './ranges.js';

export interface HttpRequest {
  method: string;
  url: URL;
  headers?: Readonly<Record<string, string>>;
  body?: string | Uint8Array;
  /** The most of the reply's body that is read, counted after decompression. */
  maxBytes: number;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** The body went on past `maxBytes`. */
  cut: boolean;
}

const OWN_HEADERS = { 'user-agent': 'perdure', 'accept-encoding': 'gzip, br' };
const DECODERS = new Map<string, () => Transform & Zlib>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/**
 * One request, to an address that the guard has checked. It follows no redirect. A failure once the server may have
 * seen the request has the code `outcome_unknown`; any other means that nothing was sent.
 */
export async function guardedRequest(guard: NetworkGuard, request: HttpRequest): Promise<HttpReply> {
  const { method, url, headers, body, maxBytes, signal } = request;
  if (!/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new PerdureError('invalid_input', 'The URL must start with http:// or https://, and hold no password.');
  const secure = url.protocol === 'https:';
  let connected = false;
  try {
    const { addresses, lookup } = await unlessAborted(guard.resolve(url.hostname, portOf(url)), signal);
    // No pool: it could hand over a socket that another guard opened, or a stale one, whose reset would look like doubt.
    const outgoing = (secure ? secureRequest : plainRequest)(url, {
      method,
      // Node gives the body of a DELETE no length by itself, and the server would take it for a second request.
      headers: { ...OWN_HEADERS, ...headers, ...(body && { 'content-length': Buffer.byteLength(body) }) },
      lookup,
      signal,
      agent: pinnedTunnel(url, addresses, signal) ?? false,
    });
    outgoing.once('socket', (socket) => socket.once(secure ? 'secureConnect' : 'connect', () => (connected = true)));
    const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
      // After a 101 there is neither a response nor an error, only the close.
      outgoing.on('response', resolve).on('error', reject);
      outgoing.on('close', () => reject(new Error('the connection closed'))).end(body);
    });
    try {
      return { status: incoming.statusCode ?? 0, headers: incoming.headers, ...(await readBody(incoming, maxBytes)) };
    } finally {
      outgoing.destroy();
    }
  } catch (error) {
    if (isPerdureError(error)) throw error;
    const cause: unknown = signal.aborted ? signal.reason : error;
    const reason = reasonOf(cause);
    if (!connected) throw new Error(`Nothing was sent to ${url.host}: ${reason}.`, { cause });
    throw new PerdureError('outcome_unknown', `${url.host} got a ${method} but gave no whole reply: ${reason}.`, {
      cause,
    });
  }
}

/**
 * The proxy is given an address that the guard has checked, since it could resolve the name to another. A special
 * address is reached directly: from the proxy it may lead to another machine than the one that was allowed.
 */
function pinnedTunnel(url: URL, addresses: readonly string[], signal: AbortSignal): Agent | undefined {
  if (addresses.some(specialRange)) return undefined;
  return tunnelAgent(url, { address: addresses.find(isIPv4) ?? addresses[0], signal });
}

async function readBody(incoming: IncomingMessage, maxBytes: number): Promise<Pick<HttpReply, 'body' | 'cut'>> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of decoded(incoming)) {
    chunks.push(chunk);
    bytes += chunk.length;
    // Leaving the loop stops the decoder too, so a small body that inflates without end costs nothing more.
    if (bytes > maxBytes) break;
  }
  return { body: Buffer.concat(chunks, Math.min(bytes, maxBytes)), cut: bytes > maxBytes };
}

async function* decoded(incoming: IncomingMessage): AsyncGenerator<Buffer> {
  const decoder = DECODERS.get(incoming.headers['content-encoding']?.trim().toLowerCase() ?? '')?.();
  try {
    // An error destroys the last stream too, whose reader reports it.
    yield* decoder ? pipeline(incoming, decoder, () => {}) : incoming;
  } catch (error) {
    // A reply with no body may still name an encoding. Any other early end means that a part is missing.
    const isEmpty = incoming.complete && decoder?.bytesWritten === 0 && isRecord(error) && error.code === 'Z_BUF_ERROR';
    if (!isEmpty) throw error;
  }
}

/** A DNS lookup cannot be cancelled, only left behind. */
async function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  const done = new AbortController();
  const aborted = signal.aborted ? Promise.resolve() : once(signal, 'abort', { signal: done.signal });
  try {
    return await Promise.race([work, aborted.then(() => Promise.reject(signal.reason))]);
  } finally {
    done.abort();
  }
}

/** A host with several addresses fails with one error for each. */
function reasonOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(/\.$/, '');
}
