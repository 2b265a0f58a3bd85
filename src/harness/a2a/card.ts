import { AgentCard, type AgentInterface } from '@a2a-js/sdk';
import { isLegacyAgentCard, parseLegacyAgentCard } from '@a2a-js/sdk/compat/v0_3/client';
import { isOutage } from '../../net/outage.js';
import { messageOf, PerdureError, passing } from '../adapter.js';
import { answered, fetchWith, patiently } from './http.js';
import type { A2AAgentOptions } from './options.js';

const CARD_MS = 15_000;

/** `url` is the card, or what it lies under. */
export async function readCard(url: URL, { headers }: A2AAgentOptions): Promise<AgentCard> {
  const given = url.pathname.endsWith('.json');
  const address = given ? url : wellKnown(url, 'agent-card.json');
  const init = { headers: { 'a2a-version': '1.0' }, signal: AbortSignal.timeout(CARD_MS) };
  const get = (from: URL): Promise<Response> => patiently(() => fetchWith(headers)(from, init), init.signal);
  try {
    let response = await get(address);
    if (response.status === 404 && !given) {
      await response.body?.cancel();
      // This was the card's name before 0.3.
      response = await get(wellKnown(url, 'agent.json'));
    }
    if (!response.ok) throw answered(response);
    const json: unknown = await response.json();
    const card = isLegacyAgentCard(json) ? parseLegacyAgentCard(json) : AgentCard.fromJSON(json);
    return { ...card, supportedInterfaces: card.supportedInterfaces.map(asSpoken) };
  } catch (error) {
    const failure = new PerdureError(
      'not_found',
      `No A2A card could be read at ${address.origin}${address.pathname}: ${messageOf(error)}`,
    );
    throw isOutage(error) ? passing(failure) : failure;
  }
}

function wellKnown(base: URL, name: string): URL {
  const address = new URL(base);
  address.pathname = `${base.pathname.replace(/\/$/, '')}/.well-known/${name}`;
  return address;
}

/** 0.2 has the methods of 0.3, but the SDK would call it with those of 1.0. */
function asSpoken(offered: AgentInterface): AgentInterface {
  return /^0\.2(\.|$)/.test(offered.protocolVersion) ? { ...offered, protocolVersion: '0.3' } : offered;
}
