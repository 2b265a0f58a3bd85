import { agent, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventsOf } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { signalled, site } from './rig.js';

const secrets = ['postgres'];
const child = workflow({ name: 'postgres-child', run: () => 'born' });

const provision = (shop) => [
  workflow({
    name: 'flow',
    uses: [child],
    async run(ctx) {
      await ctx.step('provision-postgres', shop.does('provision'));
      for (const round of [1, 2, 3]) await ctx.sleep(`postgres-${round}`, { ms: 1 });
      await ctx.run('postgres-child', child);
      return ctx.receive('postgres-ready');
    },
  }),
];

test.for([
  ['is declared throughout', secrets, secrets],
  ['is changed meanwhile', secrets, ['a-better-one']],
  ['is declared meanwhile', [], secrets],
])('a step whose key holds a secret that %s runs once', async ([, before, after]) => {
  const shop = site(sqliteDb());
  await shop.begin(provision(shop), 'in', { secrets: before });
  const { s } = await shop.deploy(provision(shop), { secrets: after });
  expect([(await signalled(s, 'postgres-ready', 'up')).output, shop.done]).toEqual(['up', ['provision']]);
  if (before === secrets) expect(JSON.stringify(await eventsOf(s, 'step.started'))).not.toContain('postgres');
});

test('keys that differ only in their secrets stay apart', async () => {
  const shop = site(sqliteDb(), { secrets: ['postgres', 'cassandra'] });
  const { s } = await shop.begin(async (ctx) => {
    for (const name of ['postgres', 'cassandra']) await ctx.step(`up-${name}`, shop.does(name));
    await ctx.receive('go');
  });
  expect([(await signalled(s)).status, shop.done]).toEqual(['completed', ['postgres', 'cassandra']]);
});

test("an agent's or a tool's name that holds a secret still names it, and the secret alone is still removed", async () => {
  const shop = site(sqliteDb(), { secrets });
  const query = tool({ name: 'postgres_query', execute: () => 'postgres' });
  const expert = agent({
    name: 'postgres-expert',
    tools: [query],
    model: scriptedModel(({ step, results }) => (step === 1 ? { tool: 'postgres_query' } : results[0])),
  });
  const desk = agent({
    name: 'desk',
    handoffs: [expert],
    model: scriptedModel([{ tool: 'transfer_to_postgres-expert' }]),
  });
  expect((await (await shop.begin([desk])).s.state()).output).toBe('[redacted]');
});
