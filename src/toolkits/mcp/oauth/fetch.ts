import type { FetchLike } from '@modelcontextprotocol/client';
import { messageOf } from '../../../kernel/errors.js';
import { NetworkGuard } from '../../../net/guard.js';
import { isOutageStatus } from '../../../net/outage.js';
import { guardedRequest } from '../../../net/request.js';
import { MEGABYTE } from '../../kit.js';
import type { Account } from './vault.js';

export const REQUEST_MS = 20_000;
const WITHOUT_BODY = [204, 205, 304];

/** Whether a user or a secret may be sent there. Plain HTTP will do only for an MCP server that uses it itself. */
export function isSecureFor({ url }: Account, { protocol }: URL): boolean {
  return protocol === 'https:' || protocol === new URL(url).protocol;
}

/**
 * For discovery, registration and tokens. The MCP server chooses these addresses, so they are guarded as a model's are:
 * the server's own host and the public internet pass, and other private addresses only if the options list them.
 */
export function oauthFetch(account: Account): FetchLike {
  const hosts = [new URL(account.url).hostname, '*'];
  const guard = new NetworkGuard('OAuth', { hosts, privateAddresses: account.oauth.privateAddresses });

  async function send(request: Request): Promise<Response> {
    const url = new URL(request.url);
    if (!isSecureFor(account, url)) throw new Error(`${url.origin} is not an https:// address.`);
    const { status, headers, body } = await guardedRequest(guard, {
      method: request.method,
      url,
      headers: Object.fromEntries(request.headers),
      body: (await request.text()) || undefined,
      maxBytes: MEGABYTE,
      signal: AbortSignal.timeout(REQUEST_MS),
    });
    if (isOutageStatus(status) && status !== 501)
      throw new Error(`${url.host} answered ${status}.`, { cause: { status } });
    const fields = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(WITHOUT_BODY.includes(status) ? null : body.toString(), { status, headers: fields });
  }

  // After any other class of error, the client takes the metadata for missing and goes on with guessed addresses.
  return (input, init) =>
    send(new Request(input, init)).catch((cause) => Promise.reject(new TypeError(messageOf(cause), { cause })));
}
