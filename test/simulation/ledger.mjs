// A workflow whose code changes under its sessions, and the world's own account of what it did.
import { workflow } from './product.mjs';

const BASE = ['reserve', 'charge', 'approve', 'sleep', 'ship'];

/** By name, what a deploy does to the code. Those in `SAFE` must hold no session. */
export const CHANGES = {
  none: {},
  renamed: { plan: ['reserve', 'charge:bill', 'approve', 'sleep', 'ship'] },
  added: { plan: ['reserve', 'screen', 'charge', 'approve', 'sleep', 'ship'] },
  removed: { plan: ['charge', 'approve', 'sleep', 'ship'] },
  reordered: { plan: ['charge', 'approve', 'reserve', 'sleep', 'ship'] },
  'another kind': { plan: ['reserve', 'charge', 'approve', 'wait-as-step', 'ship'] },
  'another amount': { cents: 100_000 },
  'an added read': { plan: ['reserve', 'peek', 'charge', 'approve', 'sleep', 'ship'] },
  'no ledger': { missing: true },
  'a new agent': { expert: true },
};
export const SAFE = ['none', 'another amount', 'an added read', 'no ledger', 'a new agent'];

/** `act` and `take` are the workload's: an unsafe call to a service, and some time. */
export function ledger(world, { plan = BASE, cents = 100 }, { act, take }) {
  return workflow({
    name: 'ledger',
    async run(ctx, input) {
      // The world knows an effect by what it is for, whatever key the code gives it.
      const deed = (name) => `${ctx.sessionId}/${input}/${name}`;
      const once = (name, call, amount) => act(name, call, () => world.did(deed(name), amount));
      let approved;
      for (const entry of plan) {
        const [name, key = name] = entry.split(':');
        if (name === 'sleep') await ctx.sleep('wait', { ms: 20 });
        else if (name === 'wait-as-step') await ctx.step('wait', take, { effect: 'idempotent' });
        else if (name === 'peek') await ctx.step(key, take, { effect: 'read' });
        else if (name === 'approve') {
          approved = await ctx.approve('refund', { deed: deed('ship'), cents });
          if (approved.decision !== 'approve') throw Object.assign(new Error('Denied.'), { code: 'denied' });
        } else if (name === 'ship') await ctx.step(key, (call) => once(name, call, approved.args.cents));
        else await ctx.step(key, (call) => once(name, call), { compensate: (_, call) => once(`undo ${name}`, call) });
      }
    },
  });
}
