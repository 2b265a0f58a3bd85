import { parse, serialize } from 'hono/utils/cookie';
import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';
import { CALLBACK_PATH, SIGN_IN_PATH } from '../../toolkits/mcp/oauth/options.js';
import type { Account } from '../../toolkits/mcp/oauth/vault.js';
import { statusOf } from '../problem.js';
import { type PublicCall, publicRoute, queryOf, type Route } from '../route.js';

/** The addresses of these pages hold a ticket or a code, which no other site should see. */
const PRIVATE = { 'referrer-policy': 'no-referrer' };

/** The two steps of a user's sign-in to an MCP server that pass through a browser, which has no key. */
export const oauthRoutes: Route[] = [
  publicRoute({
    method: 'GET',
    path: SIGN_IN_PATH,
    summary: "The link of a sign-in request. It sends the browser on to an MCP server's authorisation server.",
    status: 302,
    handle: (call) => shownAsText(call, depart),
  }),
  publicRoute({
    method: 'GET',
    path: CALLBACK_PATH,
    summary:
      "Where an authorisation server sends the browser back to. It stores the user's tokens, and resumes their sessions.",
    produces: ['text/plain'],
    handle: (call) => shownAsText(call, arrive),
  }),
];

async function depart(call: PublicCall): Promise<Response> {
  const { followLink } = await import('../../toolkits/mcp/oauth/browser.js');
  const { ticket = '' } = queryOf(call.request);
  const departure = await followLink(call.server.core, ticket, (account) => admit(call, account));
  const { url, state, proof, seconds, redirectUrl } = departure;
  const { pathname, protocol } = new URL(redirectUrl);
  // It ties the flow to this browser, so that the authorisation server's address is of no use in another.
  const cookie = serialize(cookieName(state), proof, {
    path: pathname,
    maxAge: seconds,
    httpOnly: true,
    sameSite: 'Lax',
    secure: protocol === 'https:',
  });
  return new Response(null, { status: 302, headers: { ...PRIVATE, location: url.href, 'set-cookie': cookie } });
}

async function arrive({ request, server }: PublicCall): Promise<Response> {
  const { takeCallback } = await import('../../toolkits/mcp/oauth/browser.js');
  const query = queryOf(request);
  const proof = parse(request.headers.get('cookie') ?? '')[cookieName(query.state)];
  const { server: name, signedIn } = await takeCallback(server.core, query, proof);
  return page(200, `You ${signedIn ? 'are signed in' : 'did not allow access'} to "${name}". You can close this page.`);
}

/** Whoever signs in lends their account to the session's user, so a link that was passed on is refused where that shows. */
async function admit({ request, server }: PublicCall, { tenant, user, oauth }: Account): Promise<void> {
  const caller = await server.access
    .identify(request)
    .catch((error) => (isPerdureError(error, 'unauthorized') ? undefined : Promise.reject(error)));
  if (caller?.name === undefined) {
    if (oauth.requireLogin) throw new PerdureError('forbidden', 'Log in to the app first, and open the link again.');
  } else if (caller.tenant !== tenant || (user !== undefined && caller.name !== user))
    throw new PerdureError('forbidden', 'This sign-in link was made for another user.');
}

/** A person reads these, so an error is a sentence. The cause of a fault may name hosts, so only the operator gets that. */
async function shownAsText(call: PublicCall, handle: (call: PublicCall) => Promise<Response>): Promise<Response> {
  try {
    return await handle(call);
  } catch (error) {
    const status = statusOf(error);
    if (status < 500 && !isPerdureError(error, 'invalid_config')) return page(status, messageOf(error));
    call.server.core.report(new Error(`A sign-in to an MCP server failed: ${messageOf(error)}`));
    return page(502, 'The sign-in could not be completed just now. Open the link in the conversation again.');
  }
}

function page(status: number, text: string): Response {
  return new Response(`${text}\n`, { status, headers: { ...PRIVATE, 'content-type': 'text/plain; charset=utf-8' } });
}

function cookieName(state = ''): string {
  return `perdure-sign-in-${state}`;
}
