import { computeScopeUnion, isStrictScopeSuperset } from '@modelcontextprotocol/client';
import { messageOf, passing } from '../../../kernel/errors.js';
import { misconfigured } from '../../../kernel/options.js';
import { isOutage } from '../../../net/outage.js';
import type { Database } from '../../../store/database.js';
import { subjectOf } from '../config.js';
import { challengeOf } from '../refusal.js';
import { beginFlow } from './flow.js';
import { type Grant, Grants } from './grants.js';
import type { Need } from './sign-in.js';
import { type Account, Vault } from './vault.js';

/** The server turned a request away without acting on it, and will until the user has signed in. */
export class SignInNeeded extends Error {
  readonly need: Need;

  constructor({ server }: Account, need: Need) {
    super(`${subjectOf(server)} needs the user to sign in.`);
    this.need = need;
  }
}

/**
 * Runs `work` with the user's tokens, and again with refreshed ones if the server refuses them. With no tokens it is run
 * all the same: the server may need none, and otherwise its refusal says where to sign in.
 */
export async function withGrant<Value>(
  database: Database,
  account: Account,
  work: (grant: Grant | undefined, grants: Grants) => Promise<Value>,
): Promise<Value> {
  const vault = new Vault(database, account.tenant);
  const grants = new Grants(vault, account);
  let grant = await grants.current();
  for (let renewed = false; ; renewed = true) {
    try {
      return await work(grant, grants);
    } catch (error) {
      const challenge = challengeOf(error);
      if (!challenge) throw error;
      const { status, resourceMetadataUrl } = challenge;
      const refused = grant;
      if (status === 401 && grant && !renewed) {
        grant = await grants.renew(grant);
        if (grant) continue;
      }
      const held = computeScopeUnion(refused?.asked, refused?.tokens.scope);
      const scope = computeScopeUnion(account.oauth.scopes?.join(' '), held, challenge.scope);
      // The user has been asked for that scope already, so asking again would go round in a circle.
      if (status === 403 && refused && !isStrictScopeSuperset(scope, held)) throw error;
      const need = { scope, resourceMetadataUrl, grant: grant?.id };
      await checkFlow(vault, account, need);
      throw new SignInNeeded(account, need);
    }
  }
}

/** A mistake in the options should reach the session's log, and not only the browser of a user. */
async function checkFlow(vault: Vault, account: Account, need: Need): Promise<void> {
  await beginFlow(vault, account, need, 'unused').catch((cause) => {
    const reason = messageOf(cause).replace(/\.?$/, '.');
    const advice = /dynamic client registration/i.test(reason) ? ' Register a client, and set "oauth.clientId".' : '';
    const failure = misconfigured(`${subjectOf(account.server)} cannot be signed in to`, reason + advice);
    throw isOutage(cause) ? passing(failure) : failure;
  });
}
