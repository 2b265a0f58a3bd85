import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { invalid } from '../features/accept.js';
import { Secrets } from '../runtime/secrets.js';
import type { App } from './app.js';
import { rememberIncoming } from './incoming.js';
import { problem } from './problem.js';

/** What Express and its middleware add to a request. */
interface HostRequest extends IncomingMessage {
  /** `url` as it was before the path of the mount was taken from it. */
  originalUrl?: string;
  body?: unknown;
  /** Where `@hono/node-server` looks for a body that has been read already. */
  rawBody?: unknown;
}

/** An app as a handler for Express, Connect or `http.createServer`. Its `basePath` must be the path that it is mounted on. */
export function nodeHandler(app: App): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  const listener = getRequestListener(
    (request, bindings) => {
      const incoming = bindings.incoming as HostRequest;
      try {
        if (incoming.readableEnded && !Buffer.isBuffer(incoming.rawBody)) incoming.rawBody = bodyOf(incoming);
      } catch (error) {
        return problem(error, new Secrets(undefined), '');
      }
      rememberIncoming(request, incoming);
      return app.fetch(request, { peer: incoming.socket.remoteAddress });
    },
    // Users' tools run in this process, and must keep the platform's own Request and Response.
    { overrideGlobalObjects: false },
  );
  return async (incoming: HostRequest, response) => {
    // The caller left while earlier middleware ran. Its address went with it, so it could pass for a local caller.
    if (incoming.socket.destroyed) return;
    const { url, originalUrl = url } = incoming;
    incoming.url = originalUrl;
    const answered = listener(incoming, response);
    incoming.url = url;
    await answered;
  };
}

/** The body that a parser of the host's has taken, as near as can be to how it was sent. */
function bodyOf({ body, headers, readableDidRead }: HostRequest): Buffer {
  if (!readableDidRead) return Buffer.alloc(0);
  if (Buffer.isBuffer(body)) return body;
  if (typeof body === 'string') return Buffer.from(body);
  if (body === undefined || !/^[^;]*[/+]json\s*(;|$)/i.test(headers['content-type'] ?? '')) {
    throw invalid(
      'Middleware has already read the body, and not as JSON. Send "Content-Type: application/json", or mount Perdure before that middleware.',
    );
  }
  try {
    return Buffer.from(JSON.stringify(body));
  } catch {
    throw invalid('The body is nested too deeply, or middleware has put a value in it that is not JSON.');
  }
}
