import { isOutageStatus } from '../../net/outage.js';
import { proxyFailureOf } from '../../net/proxy-failure.js';
import { redacted, spellingsOf } from '../../net/redaction.js';
import { isRecord, messageOf, proxiedFetch, retryAfterMs, waitingOut } from '../adapter.js';
import { type A2AAgentOptions, secretsOf } from './options.js';

const NEVER_CONNECTED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|UND_ERR_CONNECT_TIMEOUT/;

/** The agent certainly did not act on the request. */
export class Refused extends Error {
  /** The wait that a 429 asked for. */
  waitMs: number | undefined;
}

/** Makes the request again after a 429 that asks for a short wait. `signal` ends only the waiting. */
export async function patiently<Value>(request: () => Promise<Value>, signal: AbortSignal): Promise<Value> {
  const attempt = (): Promise<{ value: Value } | { error: unknown }> =>
    request().then(
      (value) => ({ value }),
      (error: unknown) => ({ error }),
    );
  const outcome = await waitingOut(
    attempt,
    (each) => ('error' in each && each.error instanceof Refused ? each.error.waitMs : undefined),
    signal,
  );
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}

export function answered({ status }: Response): Error {
  return new Error(`it answered ${status}.`, { cause: { status } });
}

/** The SDK's errors drop the status. A 500 or 501 in JSON is left to it, since that may hold one of A2A's own errors. */
function isDown({ status, headers }: Response): boolean {
  const mayBeA2A = (status === 500 || status === 501) && /json/.test(headers.get('content-type') ?? '');
  return isOutageStatus(status) && !mayBeA2A;
}

/** It follows no redirect, which could carry the headers to another host. */
export function fetchWith(given: A2AAgentOptions['headers']): typeof fetch {
  return async (address, init) => {
    const headers = new Headers(init?.headers);
    // The runtime knows the secrets among fixed headers. Those that a function gives are kept out here.
    let secrets: string[] = [];
    try {
      const made = (typeof given === 'function' ? await given() : given) ?? {};
      if (typeof given === 'function')
        secrets = secretsOf({ headers: made }).flatMap((each) => spellingsOf(each.trim()));
      for (const [name, value] of Object.entries(made)) headers.set(name, value);
    } catch (error) {
      throw new Refused(`Its headers could not be made: ${redacted(messageOf(error), secrets)}`);
    }
    const response = await proxiedFetch(address, { ...init, headers, redirect: 'manual' }).catch((error) => {
      const ofProxy = proxyFailureOf(error);
      if (ofProxy) throw new Refused(`The agent was not reached. ${ofProxy.message}`, { cause: error });
      const code = error instanceof Error && isRecord(error.cause) ? String(error.cause.code) : '';
      throw NEVER_CONNECTED.test(code) ? new Refused(`The agent was not reached (${code}).`, { cause: error }) : error;
    });
    const refused = [401, 403, 413, 429].includes(response.status);
    if (!refused && !isDown(response)) return without(secrets, response);
    await response.body?.cancel();
    if (!refused) throw answered(response);
    throw refusalOf(response);
  };
}

/** No request here is for a stream, so a reply can be read whole. */
async function without(secrets: readonly string[], response: Response): Promise<Response> {
  if (secrets.length === 0 || !response.body) return response;
  return new Response(redacted(await response.text(), secrets) || null, response);
}

function refusalOf({ status, headers }: Response): Refused {
  const hint = status === 401 || status === 403 ? ' Check "headers".' : '';
  const refusal = new Refused(`The agent refused the request with ${status}.${hint}`, { cause: { status } });
  if (status === 429) refusal.waitMs = retryAfterMs(headers.get('retry-after'));
  return refusal;
}
