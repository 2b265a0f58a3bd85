import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  type OAuthDiscoveryState,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  type StoredOAuthClientInformation,
} from '@modelcontextprotocol/client';
import { isStoreAway, messageOf, passing } from '../../../kernel/errors.js';
import { isOutage } from '../../../net/outage.js';
import { redactedError } from '../../../net/redaction.js';
import { subjectOf } from '../config.js';
import { oauthFetch, REQUEST_MS } from './fetch.js';
import type { Flow } from './flow.js';
import { type Account, accountPrefix, type Vault } from './vault.js';

/** What one sign-in gave. */
export interface Grant {
  /** Stays the same through refreshes. */
  id: string;
  tokens: OAuthTokens;
  /** The scopes that were asked for, which may be more than were given. */
  asked: string | undefined;
  /** A little before the access token expires. */
  refreshAt: number | undefined;
  /** Until then, by the store's clock, one worker alone may use the refresh token. */
  claim?: { by: string; until: number };
  discovery: OAuthDiscoveryState;
  client: StoredOAuthClientInformation;
  resource: string | undefined;
}

const MARGIN_MS = 30_000;
const CLAIM_MS = REQUEST_MS + 10_000;
const LOOK_MS = 100;
/** After these, only a new sign-in helps. */
const REVOKED = ['invalid_grant', 'invalid_client', 'unauthorized_client', 'invalid_scope', 'access_denied'];

/** One user's tokens for one server. They are read from the store for each use, so all workers agree on them. */
export class Grants {
  readonly #vault: Vault;
  readonly #account: Account;
  readonly #key: string;

  constructor(vault: Vault, account: Account) {
    this.#vault = vault;
    this.#account = account;
    this.#key = `${accountPrefix(account)}grant`;
  }

  stored(): Promise<Grant | undefined> {
    return this.#vault.get<Grant>(this.#key);
  }

  /** Undefined if the user must sign in. */
  async current(): Promise<Grant | undefined> {
    const grant = await this.stored();
    const isDue = grant?.tokens.refresh_token && grant.refreshAt !== undefined && grant.refreshAt <= Date.now();
    return isDue ? this.renew(grant) : grant;
  }

  async save({ tokens, discovery, client, resource }: Flow, asked: string | undefined): Promise<void> {
    if (!tokens || !discovery || !client) throw new Error('The authorisation server gave no token.');
    const grant: Grant = { id: randomUUID(), tokens, asked, refreshAt: refreshAt(tokens), discovery, client, resource };
    await this.#vault.put(this.#key, grant);
  }

  /**
   * Gives a grant whose access token is not `stale`'s, or undefined if the user must sign in. A server that rotates
   * refresh tokens takes a second use of one for theft, so one worker claims the refresh and the others wait for it.
   */
  async renew(stale: Grant): Promise<Grant | undefined> {
    const by = randomUUID();
    const isStale = ({ tokens }: Grant): boolean => tokens.access_token === stale.tokens.access_token;
    for (;;) {
      const grant = await this.#vault.change<Grant>(this.#key, (found, now) => {
        if (!isStale(found) || (found.claim && found.claim.until > now)) return found;
        return found.tokens.refresh_token ? { ...found, claim: { by, until: now + CLAIM_MS } } : undefined;
      });
      if (!grant || !isStale(grant)) return grant;
      if (grant.claim?.by === by) return this.#refresh(grant);
      await delay(LOOK_MS);
    }
  }

  async #refresh(grant: Grant): Promise<Grant | undefined> {
    const { oauth, server } = this.#account;
    const { discovery, client, resource, tokens: old } = grant;
    const secret = oauth.clientSecret ?? client.client_secret;
    let tokens: OAuthTokens;
    try {
      tokens = await refreshAuthorization(discovery.authorizationServerUrl, {
        metadata: discovery.authorizationServerMetadata,
        clientInformation: { ...client, client_secret: secret },
        refreshToken: old.refresh_token ?? '',
        resource,
        fetchFn: oauthFetch(this.#account),
      });
    } catch (cause) {
      if (cause instanceof OAuthError && REVOKED.includes(cause.code)) return this.#release(grant, undefined);
      await this.#release(grant, grant);
      const reason = messageOf(redactedError(cause, [old.refresh_token ?? '', secret ?? '']));
      const error = new Error(`${subjectOf(server)} was not called, since its token could not be refreshed: ${reason}`);
      const mayPass = isOutage(cause) || (cause instanceof OAuthError && cause.code === 'temporarily_unavailable');
      throw mayPass ? passing(error) : error;
    }
    return this.#release(grant, { ...grant, tokens, refreshAt: refreshAt(tokens) });
  }

  /** A sign-in that came meanwhile wins. The new refresh token exists nowhere else, so a store that is away is waited for. */
  async #release(claimed: Grant, next: Grant | undefined): Promise<Grant | undefined> {
    const isOurs = ({ id, tokens }: Grant): boolean =>
      id === claimed.id && tokens.access_token === claimed.tokens.access_token;
    for (const giveUpAt = Date.now() + CLAIM_MS; ; await delay(LOOK_MS)) {
      try {
        return await this.#vault.change<Grant>(this.#key, (found) =>
          isOurs(found) ? next && { ...next, claim: undefined } : found,
        );
      } catch (error) {
        if (!isStoreAway(error) || Date.now() > giveUpAt) throw error;
      }
    }
  }
}

function refreshAt({ expires_in: seconds }: OAuthTokens): number | undefined {
  return seconds ? Date.now() + seconds * 1000 - Math.min(MARGIN_MS, seconds * 250) : undefined;
}
