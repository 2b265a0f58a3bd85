import { digest } from '../../kernel/ids.js';
import { manifest } from '../../kernel/package.js';
import { REPEATS_ARE_SAFE } from '../../net/a2a-parts.js';
import type { Startable } from '../../runtime/roster.js';
import type { PublicCall } from '../route.js';

const { version } = manifest();

/** An agent's card as A2A 1.0 writes it. */
export async function cardOf(call: PublicCall, agent: Startable): Promise<Record<string, unknown>> {
  const { name, description = `The ${agent.kind} "${name}".` } = agent;
  const url = endpointOf(call, agent);
  const modes = ['text/plain', 'application/json', '*/*'];
  const extension = { uri: REPEATS_ARE_SAFE, description: 'A message that is sent again takes effect once.' };
  return {
    name,
    description,
    version,
    supportedInterfaces: ['1.0', '0.3'].map((protocolVersion) => ({
      url,
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    capabilities: { streaming: true, pushNotifications: true, extensions: [extension] },
    defaultInputModes: agent.input && agent.input.json.type !== 'string' ? ['application/json'] : modes,
    defaultOutputModes: modes,
    skills: [{ id: name, name, description, tags: [agent.kind] }],
    ...((await call.server.access.required()) && {
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'bearer' } } },
      securityRequirements: [{ schemes: { bearer: {} } }],
    }),
  };
}

/**
 * 0.3 needs fields that 1.0's schema forbids, and clients of both ask without naming their version. So the card at the
 * root is then strictly 1.0, and an agent's own has the fields of both.
 */
export async function cardResponse(call: PublicCall, agent: Startable): Promise<Response> {
  const asked = call.request.headers;
  const card = await cardOf(call, agent);
  const legacy = {
    url: endpointOf(call, agent),
    preferredTransport: 'JSONRPC',
    protocolVersion: '0.3.0',
    ...(card.securitySchemes !== undefined && {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer', httpAuthSecurityScheme: { scheme: 'bearer' } } },
      security: [{ bearer: [] }],
    }),
  };
  const strict = asked.get('a2a-version')?.startsWith('1') ?? call.param('agent') === '';
  const body = JSON.stringify(strict ? card : { ...card, ...legacy });
  const headers = {
    'content-type': 'application/json',
    // It is made from the request's own headers, so no shared cache may keep it.
    'cache-control': 'private, max-age=60',
    vary: 'a2a-version',
    etag: `"${digest(body)}"`,
    'last-modified': new Date(performance.timeOrigin).toUTCString(),
  };
  const fresh = asked.get('if-none-match') === headers.etag;
  return new Response(fresh ? null : body, { status: fresh ? 304 : 200, headers });
}

function endpointOf({ request, server }: PublicCall, { name }: Startable): string {
  const { protocol, host } = new URL(request.url);
  const scheme = request.headers.get('x-forwarded-proto') === 'https' ? 'https:' : protocol;
  const base = server.core.options.a2a?.url?.replace(/\/+$/, '') ?? `${scheme}//${host}${server.basePath}`;
  return `${base}/a2a/${name}`;
}
