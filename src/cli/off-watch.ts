import { setTimeout } from 'node:timers/promises';
import type { Tenant } from '../runtime/tenant.js';

const POLL_MS = 250;

/** Rejects once a switch holds up a session's tree, which would otherwise be waited for without end. */
export async function rejectWhenOff({ core, name }: Tenant, id: string, signal: AbortSignal): Promise<never> {
  const { whyOff } = await import('../runtime/switches.js');
  for (;;) {
    await setTimeout(POLL_MS, undefined, { signal });
    if (![...core.registry.all.keys()].some((agent) => whyOff(core, name, agent))) continue;
    const session = await core.store.find(name, id);
    for (const { status, harness } of session ? await core.catalog.tree(session.root) : []) {
      const error = status === 'running' || status === 'waiting' ? whyOff(core, name, harness) : undefined;
      if (error) throw error;
    }
  }
}
