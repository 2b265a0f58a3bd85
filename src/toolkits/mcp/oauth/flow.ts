import {
  auth,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import { digest } from '../../../kernel/ids.js';
import { isSecureFor, oauthFetch } from './fetch.js';
import type { Account, Vault } from './vault.js';

/** What the MCP server said when it turned a request away. */
export type Challenge = { scope?: string; resourceMetadataUrl?: string };

/** What one run of the authorisation code flow has learnt. It holds secrets, so it is only ever stored sealed. */
export interface Flow {
  discovery?: OAuthDiscoveryState;
  client?: StoredOAuthClientInformation;
  resource?: string;
  verifier?: string;
  tokens?: StoredOAuthTokens;
}

type Registration = { client: StoredOAuthClientInformation; until: number };

/** A server that has forgotten a client tells only the browser. So new sign-ins use no registration older than this. */
const REGISTRATION_MS = 24 * 3_600_000;

/** Finds the authorisation server, registers with it if need be, and gives the address to send the browser to. */
export async function beginFlow(
  vault: Vault,
  account: Account,
  { scope, resourceMetadataUrl }: Challenge,
  state: string,
): Promise<{ flow: Flow; url: URL }> {
  const flow: Flow = {};
  let url: URL | undefined;
  const redirectToAuthorization = (given: URL): void => {
    url = given;
  };
  await auth(
    { ...providerOf(vault, account, flow), state: () => state, redirectToAuthorization },
    {
      serverUrl: account.url,
      scope,
      resourceMetadataUrl: resourceMetadataUrl === undefined ? undefined : new URL(resourceMetadataUrl),
      fetchFn: oauthFetch(account),
    },
  );
  if (!url || !isSecureFor(account, url)) throw new Error('Its sign-in page is not at an https:// address.');
  return { flow, url };
}

/** Exchanges the code at the authorisation server that the flow began with, once `iss` shows that it came from there. */
export async function finishFlow(
  vault: Vault,
  account: Account,
  begun: Flow,
  { code, iss }: { code: string; iss: string | undefined },
): Promise<Flow> {
  const flow = { ...begun };
  const options = { serverUrl: account.url, authorizationCode: code, iss, fetchFn: oauthFetch(account) };
  await auth(providerOf(vault, account, flow), options);
  return flow;
}

/** It knows of no tokens: the client would refresh them with no lock, and take an outage for the need to sign in. */
function providerOf(vault: Vault, { oauth, url }: Account, flow: Flow): OAuthClientProvider {
  const { redirectUrl, clientId, clientSecret } = oauth;
  const keyOf = (issuer = ''): string => `client/${digest(url, issuer, redirectUrl)}`;
  const registered = async (issuer?: string): Promise<Registration['client'] | undefined> => {
    const found = await vault.find<Registration>(keyOf(issuer));
    return found && found.until > Date.now() ? found.client : undefined;
  };
  const saveClientInformation = (client: Registration['client']): Promise<void> => {
    flow.client = client;
    const expiresAt = (client.client_secret_expires_at || Number.POSITIVE_INFINITY) * 1000;
    return vault.put(keyOf(client.issuer), { client, until: Math.min(expiresAt, Date.now() + REGISTRATION_MS) });
  };
  return {
    redirectUrl,
    clientMetadata: {
      client_name: 'Perdure',
      redirect_uris: [redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    },
    sdkLogger: { warn() {} },
    async clientInformation({ issuer } = { issuer: '' }) {
      flow.client ??= clientId
        ? { client_id: clientId, client_secret: clientSecret, issuer: oauth.issuer ?? issuer }
        : await registered(issuer);
      return flow.client;
    },
    // Without it, the client refuses an authorisation server other than `issuer`.
    saveClientInformation: clientId ? undefined : saveClientInformation,
    discoveryState: () => flow.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(flow, { discovery }),
    saveResourceUrl: (resource) => void Object.assign(flow, { resource }),
    codeVerifier: () => flow.verifier ?? '',
    saveCodeVerifier: (verifier) => void Object.assign(flow, { verifier }),
    tokens: () => undefined,
    saveTokens: (tokens) => void Object.assign(flow, { tokens }),
    redirectToAuthorization() {},
  };
}
