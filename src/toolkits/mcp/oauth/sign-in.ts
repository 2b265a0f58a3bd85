import { type Answer, RequestAnswered, RequestOpened } from '../../../kernel/events.js';
import { digest } from '../../../kernel/ids.js';
import { SUBKEY } from '../../../kernel/journal.js';
import { isRecord } from '../../../kernel/json.js';
import type { Turn } from '../../../kernel/turn.js';
import { Catalog, type RequestRow } from '../../../store/catalog.js';
import type { Database } from '../../../store/database.js';
import type { Challenge, Flow } from './flow.js';
import { Grants } from './grants.js';
import { CALLBACK_PATH, SIGN_IN_PATH } from './options.js';
import { type Account, accountPrefix, oauthSealer, Vault } from './vault.js';

/** Why a user must sign in. It holds no secret. */
export type Need = Challenge & {
  /** The id of the grant that would not do. */
  grant?: string;
};

/** A sign-in request, as the server's routes find it. */
export interface SignIn {
  account: Account;
  challenge: Challenge;
  request: Pick<RequestRow, 'root' | 'uid' | 'turn' | 'key'>;
  madeAt: number;
  /** One for each time that its link was followed lately. */
  visits: { state: string; until: number; flow: Flow }[];
}

/** What a link's ticket is sealed for. */
export const TICKET = 'sign-in link';
/** A record is made just before its request opens, so a young one without a request is not yet left over. */
const YOUNG_MS = 3_600_000;

export function signInPrefix(account: Account): string {
  return `${accountPrefix(account)}sign-in/`;
}

export async function openRequestOf(catalog: Catalog, { request }: SignIn): Promise<RequestRow | undefined> {
  const open = await catalog.requestsOfTree(request.root);
  return open.find(({ uid, turn, key }) => uid === request.uid && turn === request.turn && key === request.key);
}

export function signInAnswer(signedIn: boolean): Answer {
  return { decision: 'reply', value: { signedIn }, by: 'sign-in' };
}

/** Any other answer only makes the session look for a token again. */
export function isRefused({ value, by }: Answer): boolean {
  return by === 'expiry' || (isRecord(value) && value.signedIn === false);
}

/**
 * Opens a sign-in request, and releases the worker until it is answered. Its link leads to our own server, which begins
 * the flow when the link is followed. So the link lasts as long as the request, and the log holds no part of the flow.
 */
export async function askToSignIn(
  turn: Turn,
  key: string,
  { database, account, need, tool }: { database: Database; account: Account; need: Need; tool?: string },
): Promise<Answer> {
  const { server, tenant, oauth } = account;
  const vault = new Vault(database, tenant);
  const { root, uid } = turn.session;
  const request = { root, uid, turn: turn.number, key };
  const recordKey = signInPrefix(account) + digest(uid, turn.number, key);
  if (!turn.entry(key)) {
    const { grant: _grant, ...challenge } = need;
    const signIn: SignIn = { account, challenge, request, madeAt: Date.now(), visits: [] };
    await turn.parts.persist(() => sweep(database, vault, account).then(() => vault.put(recordKey, signIn)));
  }
  const ticket = oauthSealer().seal(JSON.stringify([tenant, recordKey]), TICKET);
  const url = `${oauth.redirectUrl.slice(0, -CALLBACK_PATH.length)}${SIGN_IN_PATH}?ticket=${ticket}`;
  const message = `Sign in to "${server}" to go on: ${url}`;
  const answering = turn.ask(key, { kind: 'question', tool, args: { signIn: { url, server } }, message });
  if (!turn.entry(key)?.outcome) {
    // A callback stores its tokens and then looks for requests. This is the other order, so one of the two sees the other.
    await turn.parts.flush();
    const grant = await turn.parts.persist(() => new Grants(vault, account).stored());
    if (grant && grant.id !== need.grant) turn.answer(key, signInAnswer(true));
  }
  return answering;
}

/** The key under which a turn waits in order to list a server's tools: that of its open request, or else a new one. */
export function listingKey(turn: Turn, { server }: Account): string {
  for (let count = 1; ; count++) {
    const key = `sign-in${SUBKEY}${digest(server).slice(0, 8)}.${count}`;
    if (!turn.entry(key)?.outcome) return key;
  }
}

/** Whether a sign-in to the server was refused in this turn. */
export function wasRefused(turn: Turn, server: string): boolean {
  return turn.keys().some((key) => {
    const { intent, outcome } = turn.entry(key) ?? {};
    if (!intent || !outcome || !RequestOpened.is(intent) || !RequestAnswered.is(outcome)) return false;
    return Object(Object(intent.data.args).signIn).server === server && isRefused(outcome.data);
  });
}

/** Deletes the records of requests that ended without a callback, and those whose key has been dropped. */
async function sweep(database: Database, vault: Vault, account: Account): Promise<void> {
  const catalog = new Catalog(database);
  for (const key of await vault.keys(signInPrefix(account))) {
    const signIn = await vault.find<SignIn>(key);
    const isLive = signIn && (Date.now() - signIn.madeAt < YOUNG_MS || (await openRequestOf(catalog, signIn)));
    if (!isLive) await vault.delete(key);
  }
}
