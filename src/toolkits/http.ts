import { z } from 'zod';
import { messageOf } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';
import { type Credentials, headerValue } from '../net/credentials.js';
import { NetworkGuard } from '../net/guard.js';
import { portOf } from '../net/hosts.js';
import type { ForUser } from '../net/on-behalf.js';
import { type Tool, type ToolCall, type Toolkit, tool } from '../tool/tool.js';
import { type Exchange, effectOfMethod, exchange, httpUrl, REQUEST_OPTIONS } from './exchange.js';
import { KIT_OPTIONS, parseOptions, toolkit } from './kit.js';
import type { HttpToolsOptions } from './options.js';
import { isCounted, overrideOf } from './overrides/options.js';
import { replyText } from './reply.js';
import { fixedSecrets, givenCredentials, withCredentials } from './user-credentials.js';

const SUBJECT = 'httpTools';
const OPTIONS = {
  ...KIT_OPTIONS,
  ...REQUEST_OPTIONS,
  hosts: z.array(z.string()).min(1),
  credentials: z.record(z.string(), givenCredentials).default({}),
  methods: z.array(z.enum(['POST', 'PUT', 'PATCH', 'DELETE'])).default([]),
};

const WRITE_INPUT = z.object({
  url: httpUrl,
  body: z.string().optional(),
  contentType: headerValue.default('application/json'),
});

interface HttpToolsForUsers extends Omit<HttpToolsOptions, 'credentials'> {
  /** By origin. A function gives each user's own. */
  credentials?: Readonly<Record<string, Credentials | ForUser<Credentials>>>;
}

/** `http_get`, and a tool for each other method that is allowed, all held to a list of hosts. */
export function httpTools(given: HttpToolsForUsers): Toolkit;
// As released, and last, so that `Parameters<typeof httpTools>` stays as it was.
export function httpTools(given: HttpToolsOptions): Toolkit;
export function httpTools(given: HttpToolsForUsers): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { name = 'http', hosts, methods, timeoutSeconds, maxBytes } = options;
  const guard = new NetworkGuard(SUBJECT, options);
  const byOrigin = new Map(Object.entries(options.credentials).map(([key, value]) => [originOf(key, guard), value]));
  const where = hosts.includes('*') ? '' : ` Allowed hosts: ${hosts.join(', ')}.`;

  function send(request: Exchange, call: ToolCall): Promise<string> {
    const counted = isCounted(
      overrideOf(options.overrides, `${name}_${request.method.toLowerCase()}`),
      request.effect !== 'read',
    );
    return withCredentials(SUBJECT, byOrigin.get(request.url.origin), call, async (credentials) =>
      replyText(
        await exchange({ guard, timeoutSeconds, maxBytes }, { ...request, counted, credentials, signal: call.signal }),
      ),
    );
  }

  const get = tool({
    name: `${name}_get`,
    description: `Fetch a URL. A web page comes back as text.${where}`,
    input: z.object({ url: httpUrl }),
    effect: 'read',
    untrusted: true,
    // It changes nothing, but its URL can hold anything that the model knows.
    outward: true,
    execute: ({ url }, call) => send({ method: 'GET', effect: 'read', url }, call),
  });

  function write(method: string): Tool {
    const effect = effectOfMethod(method);
    return tool({
      name: `${name}_${method.toLowerCase()}`,
      description: `Send a ${method} request.${where}`,
      input: WRITE_INPUT,
      effect,
      untrusted: true,
      execute({ url, body, contentType }, call) {
        const headers = { 'idempotency-key': call.idempotencyKey, ...(body && { 'content-type': contentType }) };
        return send({ method, effect, url, headers, body }, call);
      },
    });
  }

  return toolkit(
    SUBJECT,
    options,
    [get, ...[...new Set(methods)].map(write)],
    [...byOrigin.values()].flatMap(fixedSecrets),
  );
}

/** An origin includes the scheme, so the model cannot have a secret sent in the clear by asking for `http://`. */
function originOf(key: string, guard: NetworkGuard): string {
  const url = httpUrl.safeParse(key.includes('://') ? key : `https://${key}`).data;
  if (!url || url.href !== `${url.origin}/`)
    throw misconfigured(SUBJECT, 'each key of "credentials" must be an origin, like https://api.example.com.');
  try {
    guard.check(url.hostname, portOf(url));
    return url.origin;
  } catch (error) {
    throw misconfigured(SUBJECT, `"credentials" could never be used. ${messageOf(error)}`);
  }
}
