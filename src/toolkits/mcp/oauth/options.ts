import { z } from 'zod';
import { misconfigured } from '../../../kernel/options.js';
import { NetworkGuard } from '../../../net/guard.js';
import { parseOptions } from '../../kit.js';

export const CALLBACK_PATH = '/v1/oauth/callback';
export const SIGN_IN_PATH = '/v1/oauth/sign-in';

/** Has each user sign in to the server. */
export interface McpOAuthOptions {
  /** Where a browser reaches the callback of Perdure's server, as in `https://app.example.com/v1/oauth/callback`. */
  redirectUrl: string;
  /** Of a client that you have registered. By default Perdure registers itself with the authorisation server. */
  clientId?: string;
  clientSecret?: string;
  /** The only authorisation server that `clientId` may be used with. By default, whichever the MCP server names. */
  issuer?: string;
  /** Asked for besides those that the MCP server demands. */
  scopes?: readonly string[];
  /** Opens a sign-in link only in a browser that the server's `authenticate` knows as the session's user. */
  requireLogin?: boolean;
  /** Private ranges, such as `10.0.0.0/8`, in which the MCP server's metadata or its authorisation server may be. */
  privateAddresses?: readonly string[];
}

const text = z.string().min(1);
const OPTIONS = {
  redirectUrl: z
    .string(`expected the public address of Perdure's server, ending in ${CALLBACK_PATH}`)
    .refine(
      (url) => /^https?:\/\/[^?#@]+$/.test(url) && url.endsWith(CALLBACK_PATH) && URL.canParse(url),
      `expected the public address of Perdure's server, ending in ${CALLBACK_PATH}`,
    ),
  clientId: text.optional(),
  clientSecret: text.optional(),
  issuer: z.url().optional(),
  scopes: z.array(z.string().regex(/^\S+$/, 'give each scope as an entry of its own')).optional(),
  requireLogin: z.boolean().optional(),
  privateAddresses: z.array(text).optional(),
};

export function checkOAuthOptions(server: string, options: McpOAuthOptions): void {
  const subject = `${server}, in "oauth"`;
  const { clientId, clientSecret, issuer, privateAddresses } = parseOptions(subject, options, OPTIONS);
  if (!clientId && (clientSecret || issuer))
    throw misconfigured(subject, `"${clientSecret ? 'clientSecret' : 'issuer'}" needs "clientId" too.`);
  new NetworkGuard(subject, { hosts: [], privateAddresses });
}
