import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { openServer } from '../support/server.js';
import { onEachStore } from '../support/stores.js';

const DAY_MS = 86_400_000;

onEachStore('spend over time', (newDb) => {
  test("counts each call once, in the day it was made, for the caller's tenant alone", async () => {
    const id = scriptedModel(() => ({ text: 'Hi', usage: { inputTokens: 1_000_000, outputTokens: 0 } }));
    const agents = [agent({ name: 'greeter', model: { id, price: { input: 2, output: 2 } } })];
    const { runtime, client } = await openServer({ db: await newDb(), agents });
    const parent = await runtime.start('greeter', 'Hello');
    await parent.settled();
    await runtime.core.store.database.transaction((sql) =>
      sql.script(`update perdure.events set time = time - ${3 * DAY_MS}`),
    );
    await (await parent.fork({ input: 'Again' })).settled();
    await (await runtime.tenant('other').start('greeter', 'Hello')).settled();

    const { starts, lines, complete } = await client().spend({ periods: 7 });
    expect(lines.map(({ start, agent, usd }) => [starts.indexOf(start), agent, usd])).toEqual([
      [3, 'greeter', 2],
      [6, 'greeter', 2],
    ]);
    expect([starts[0] % DAY_MS, complete]).toEqual([0, true]);
    expect((await client().spend({ per: 'hour', periods: 24 })).lines).toHaveLength(1);
  });
});
