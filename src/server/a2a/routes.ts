import { nameToStart } from '../../features/agents/agents.js';
import { PerdureError } from '../../kernel/errors.js';
import type { Startable } from '../../runtime/roster.js';
import { isStanding } from '../../team/standing.js';
import { type PublicCall, publicRoute, type Route, route } from '../route.js';

const CARD = '/.well-known/agent-card.json';

/** The agent that the path names, or else the default. A card needs no key, so the error lists no names. */
async function agentOf({ server: { core }, param }: PublicCall): Promise<Startable> {
  const name = param('agent');
  await core.roster.refresh();
  const found = core.roster.all.find(
    (each) => (name === '' || each.name === name) && !isStanding(core.registry.find(each.name)),
  );
  if (found) return found;
  throw new PerdureError('not_found', name ? `There is no agent named "${name}".` : 'This server has no agent.');
}

async function card(call: PublicCall): Promise<Response> {
  return (await import('./card.js')).cardResponse(call, await agentOf(call));
}

// The SDK is loaded by the first A2A request.
export const a2aRoutes: Route[] = [
  publicRoute({ method: 'GET', path: CARD, summary: "Get the default agent's A2A card.", handle: card }),
  publicRoute({ method: 'GET', path: `/a2a/:agent${CARD}`, summary: "Get an agent's A2A card.", handle: card }),
  // Some clients add a slash to the address in the card.
  ...['/a2a/:agent', '/a2a/:agent/'].map((path) =>
    route({
      method: 'POST',
      path,
      role: 'operator',
      users: true,
      summary: 'Call an agent with A2A 1.0 or 0.3, over JSON-RPC.',
      produces: ['application/json', 'text/event-stream'],
      async handle(call) {
        if (call.tenant.scope.user) await nameToStart(call.tenant.scope, call.param('agent'));
        return (await import('./rpc.js')).answerRpc(call, await agentOf(call));
      },
    }),
  ),
];
