import { randomBytes } from 'node:crypto';
import { IssuerMismatchError, OAuthError } from '@modelcontextprotocol/client';
import { messageOf, PerdureError } from '../../../kernel/errors.js';
import { answerMail } from '../../../kernel/request.js';
import type { Store } from '../../../kernel/store.js';
import { redactedError } from '../../../net/redaction.js';
import type { Catalog } from '../../../store/catalog.js';
import type { Database } from '../../../store/database.js';
import { beginFlow, finishFlow } from './flow.js';
import { Grants } from './grants.js';
import { openRequestOf, type SignIn, signInAnswer, signInPrefix, TICKET } from './sign-in.js';
import { type Account, oauthSealer, Vault } from './vault.js';

/** All that the two steps in the browser need. Neither needs the agent. */
export interface Stores {
  store: Pick<Store, 'deliver'> & { database: Database };
  catalog: Catalog;
}

/** A browser on its way to the authorisation server. It must bring `proof` back with the `state`. */
export interface Departure {
  url: URL;
  state: string;
  proof: string;
  seconds: number;
  redirectUrl: string;
}

const VISIT_SECONDS = 600;
/** A chat program follows a link to preview it, and that must not undo the visit of the person. */
const MOST_VISITS = 5;
const AGAIN = 'Open the link in the conversation again.';

/** Begins a flow for the request whose link holds `ticket`. `admit` throws if this browser may not. */
export async function followLink(
  { store, catalog }: Stores,
  ticket: string,
  admit: (account: Account) => Promise<void>,
): Promise<Departure> {
  const { vault, key, place } = placeOf(
    store.database,
    ticket,
    TICKET,
    'This is not a sign-in link, or not all of one.',
  );
  const signIn = await vault.get<SignIn>(key);
  if (!signIn || !(await openRequestOf(catalog, signIn)))
    throw new PerdureError('not_found', 'This sign-in link has been used, or is no longer needed.');
  const { account, challenge } = signIn;
  await admit(account);
  const state = randomBytes(24).toString('base64url');
  const { flow, url } = await beginFlow(vault, account, challenge, state);
  await vault.change<SignIn>(key, (found, now) => ({
    ...found,
    visits: [...found.visits, { state, flow, until: now + VISIT_SECONDS * 1000 }].slice(-MOST_VISITS),
  }));
  const proof = oauthSealer().seal(place, `state ${state}`);
  return { url, state, proof, seconds: VISIT_SECONDS, redirectUrl: account.oauth.redirectUrl };
}

/** Takes the authorisation server's reply, and answers all of the user's requests to sign in to that MCP server. */
export async function takeCallback(
  stores: Stores,
  { state = '', code, iss, error }: Readonly<Record<string, string | undefined>>,
  proof = '',
): Promise<{ server: string; signedIn: boolean }> {
  const lost = `This sign-in has expired, has been used, or was begun in another browser. ${AGAIN}`;
  const { vault, key } = placeOf(stores.store.database, proof, `state ${state}`, lost);
  let visit: SignIn['visits'][number] | undefined;
  const signIn = await vault.change<SignIn>(key, (found, now) => {
    visit = found.visits.find((each) => each.state === state && each.until > now);
    return { ...found, visits: found.visits.filter((each) => each.state !== state) };
  });
  if (!signIn || !visit) throw new PerdureError('invalid_input', lost);
  const { account, challenge } = signIn;
  const signedIn = error !== 'access_denied';
  if (signedIn) {
    if (error !== undefined || code === undefined) throw refusal(error);
    const secrets = [code, visit.flow.verifier ?? '', visit.flow.client?.client_secret ?? ''];
    const flow = await finishFlow(vault, account, visit.flow, { code, iss }).catch((cause) => {
      // Its message quotes the query, which must not be logged.
      if (cause instanceof IssuerMismatchError) throw refusal('wrong_issuer');
      throw cause instanceof OAuthError ? refusal(cause.code) : new Error(messageOf(redactedError(cause, secrets)));
    });
    await new Grants(vault, account).save(flow, challenge.scope);
  }
  await answerAll(stores, vault, account, signedIn);
  return { server: account.server, signedIn };
}

async function answerAll({ store, catalog }: Stores, vault: Vault, account: Account, signedIn: boolean): Promise<void> {
  for (const key of await vault.keys(signInPrefix(account))) {
    const signIn = await vault.find<SignIn>(key);
    const open = signIn && (await openRequestOf(catalog, signIn));
    if (open) await store.deliver(open.uid, answerMail({ ...open, id: open.request.id }, signInAnswer(signedIn)));
    // A request that is just being opened finds new tokens by itself, but not a refusal, so its link must go on working.
    if (open || signedIn) await vault.delete(key);
  }
}

function placeOf(
  database: Database,
  sealed: string,
  sealedFor: string,
  otherwise: string,
): { vault: Vault; key: string; place: string } {
  const place = sealed === '' ? undefined : oauthSealer().open(sealed, sealedFor);
  if (place === undefined) throw new PerdureError('invalid_input', otherwise);
  const [tenant, key]: [string, string] = JSON.parse(place);
  return { vault: new Vault(database, tenant), key, place };
}

/** Only the error's code is shown. Its description could be any text, written by whoever made the address. */
function refusal(code = ''): PerdureError {
  const named = /^[a-z_]{1,40}$/.test(code) ? ` (${code})` : '';
  return new PerdureError('invalid_input', `The authorisation server did not complete the sign-in${named}. ${AGAIN}`);
}
