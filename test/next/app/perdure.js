import { headers } from 'next/headers';
import { createRuntime, workflow } from 'perdure';
import { nextRoute } from 'perdure/server';
import { agentsFor } from './agents.mjs';

const version = workflow({ name: 'version', run: () => 'first version' });
const peek = workflow({ name: 'peek', run: async () => (await headers()).get('host') });
const slow = workflow({
  name: 'slow',
  run: (ctx) => ctx.step('call', async () => (await fetch(process.env.SLOW)).text()),
});

export const perdure = nextRoute(
  () => {
    console.log('Starting a runtime');
    return createRuntime({ agents: [version, peek, slow, ...agentsFor(process.env.SITE)] });
  },
  {
    basePath: `${process.env.PREFIX ?? ''}/agents`,
    log: { level: 'error' },
    authenticate: process.env.NO_SIGN_IN ? undefined : () => ({ tenant: 'default', role: 'admin', name: 'ann' }),
  },
);
