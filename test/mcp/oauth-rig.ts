import type { RequestListener } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
// @ts-expect-error The package has no types.
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { listen } from './rig.js';

export const CLIENT = { clientId: 'shop', clientSecret: 'secret-of-the-shop' };

interface Options {
  /** Registers `CLIENT` with this callback, and turns dynamic registration off. */
  registeredAt?: string;
  /** The MCP server lists its tools to anyone. */
  listsOpenly?: boolean;
  /** The MCP server speaks the revision of 2025. */
  older?: boolean;
}

/** A real authorisation server, which rotates refresh tokens, and an MCP server that takes its access tokens. */
export async function protectedServer({ registeredAt, listsOpenly, older }: Options = {}) {
  const state = { tokensDown: false, refusals: 0 };
  /** Every token, code and verifier that has crossed the token endpoint. */
  const secrets: string[] = [];
  const grantTypes: string[] = [];
  const accessTokens: string[] = [];
  const paid: string[] = [];
  let authorise: RequestListener = () => {};
  const issuer = await listen((request, response) => {
    if (state.tokensDown && request.url === '/token') return void response.writeHead(503).end();
    authorise(request, response);
  });

  const handler = createMcpHandler(({ authInfo }) => {
    const server = new McpServer({ name: 'bank', version: '1' });
    const say = (text: string) => ({ content: [{ type: 'text' as const, text }] });
    server.registerTool('whoami', {}, () => say(`${authInfo?.clientId} with ${authInfo?.token}`));
    server.registerTool('pay', {}, () => say(`Payment ${paid.push(String(authInfo?.clientId))}`));
    server.registerTool('close', {}, () => say('Closed'));
    return server;
  });
  onTestFinished(() => handler.close());
  const challenge = (status: number, fields: string) => {
    state.refusals++;
    const header = `Bearer ${fields}, resource_metadata="${origin}/metadata"`;
    return new Response(null, { status, headers: { 'www-authenticate': header } });
  };
  async function answer(request: Request) {
    if (request.url.endsWith('/metadata'))
      return Response.json({ resource: url, authorization_servers: [issuer], scopes_supported: ['use'] });
    const { method, params } = JSON.parse((await request.clone().text()) || '{}');
    const token = request.headers.get('authorization')?.replace('Bearer ', '') ?? '';
    const found = await provider.AccessToken.find(token);
    const isOpen = listsOpenly && method !== 'tools/call';
    if (!isOpen && found?.aud !== url) return challenge(401, 'error="invalid_token"');
    if (params?.name === 'close' && !found.scopes.has('admin'))
      return challenge(403, 'error="insufficient_scope", scope="admin"');
    if (older && method === 'server/discover') return new Response(null, { status: 400 });
    return handler.fetch(request, { authInfo: { token, clientId: found?.accountId, scopes: [] } });
  }
  const origin = await listen(getRequestListener(answer, { overrideGlobalObjects: false }));
  const url = `${origin}/mcp`;

  const client = {
    client_id: CLIENT.clientId,
    client_secret: CLIENT.clientSecret,
    redirect_uris: [registeredAt],
    grant_types: ['authorization_code', 'refresh_token'],
  };
  const provider = new Provider(issuer, {
    clients: registeredAt ? [client] : [],
    scopes: ['openid', 'offline_access', 'use', 'admin'],
    cookies: { keys: ['for tests'] },
    clockTolerance: 0,
    rotateRefreshToken: true,
    findAccount: (_: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 3600, RefreshToken: 86_400, Grant: 86_400, Interaction: 600, Session: 600 },
    features: {
      registration: { enabled: !registeredAt },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: 'use admin', accessTokenFormat: 'opaque' }) },
    },
  });
  authorise = provider.callback();
  provider.on('grant.success', ({ body, oidc: { params } }: Record<string, Record<string, never>>) => {
    const { grant_type: type, code, code_verifier: verifier } = params;
    grantTypes.push(type);
    accessTokens.push(body.access_token);
    secrets.push(...[body.access_token, body.refresh_token, code, verifier].filter(Boolean));
  });
  provider.on('grant.error', () => grantTypes.push('refused'));

  const latest = () => provider.AccessToken.find(accessTokens.at(-1));
  return {
    url,
    issuer,
    state,
    secrets,
    grantTypes,
    paid,
    latest,
    /** Ends the latest access token early, and leaves its refresh token. */
    dropToken: async () => (await latest()).destroy(),
    /** As when the user withdraws their consent. */
    async revoke() {
      const token = await latest();
      await Promise.all([token.destroy(), (await provider.Grant.find(token.grantId)).destroy()]);
    },
  };
}

/** A browser, as far as a sign-in needs one: it keeps cookies, follows redirects and fills in the provider's forms. */
export function browser(account: string, headers: Record<string, string> = {}) {
  const cookies = new Map<string, string>();
  async function open(url: string, form?: Record<string, string>) {
    const cookie = [...cookies].map((pair) => pair.join('=')).join('; ');
    const post = form && { method: 'POST', body: new URLSearchParams(form) };
    const response = await fetch(url, { redirect: 'manual', headers: { ...headers, cookie }, ...post });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line) ?? [];
      cookies.set(name, value);
    }
    const location = response.headers.get('location');
    const { status, headers: given } = response;
    return { status, headers: given, text: await response.text(), next: location && new URL(location, url).href };
  }
  /** Goes as far as the redirect to the callback, and gives its address. */
  async function consent(link: string, { allow = true } = {}) {
    for (let url = link; ; ) {
      if (url.includes('/v1/oauth/callback?')) return url;
      let page = await open(url);
      const [, prompt] = /name="prompt" value="(\w+)"/.exec(page.text) ?? [];
      if (prompt)
        page = allow ? await open(url, { prompt, login: account, password: 'x' }) : await open(`${url}/abort`);
      if (!page.next) throw new Error(`The sign-in stopped with ${page.status}: ${page.text}`);
      url = page.next;
    }
  }
  return { open, consent, signIn: async (link: string, options = {}) => open(await consent(link, options)) };
}
