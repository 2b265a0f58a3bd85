import type { AgentCard } from '@a2a-js/sdk';
import { onBehalf } from '../../net/on-behalf.js';
import type { Connect, Turn } from './contact.js';
import type { A2AAgentForUsers, A2AAgentOptions } from './options.js';
import type { Remote } from './remote.js';

const MOST_CARDS = 1000;

/** Gives each turn its way to the agent. If the headers are a function, each user has a card of their own. */
export function connector(url: URL, given: A2AAgentForUsers): (turn: Turn) => Connect {
  const { headers } = given;
  /** The one that was used longest ago comes first. */
  const cards = new Map<string, Promise<AgentCard>>();

  async function connect(owner: string, options: A2AAgentOptions): Promise<Remote> {
    const card = cards.get(owner) ?? import('./card.js').then(({ readCard }) => readCard(url, options));
    cards.delete(owner);
    cards.set(owner, card);
    const [oldest = owner] = cards.keys();
    if (cards.size > MOST_CARDS) cards.delete(oldest);
    try {
      const [{ Remote }, read] = await Promise.all([import('./remote.js'), card]);
      return await Remote.connect(url, read, options);
    } catch (error) {
      if (cards.get(owner) === card) cards.delete(owner);
      throw error;
    }
  }

  return (turn) => {
    if (typeof headers !== 'function') return () => connect('', { ...given, headers });
    const whom = onBehalf(turn.served);
    const options = { ...given, headers: async () => headers(whom) };
    return () => connect(JSON.stringify([whom.tenant, whom.user]), options);
  };
}
