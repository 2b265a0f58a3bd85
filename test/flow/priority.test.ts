import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { LONG } from '../support/long.js';
import { openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

onEachStore('priority', (newDb, kind) => {
  test('decides which waiting session a free worker takes, and children inherit it', async () => {
    const db = await newDb();
    const ran: string[] = [];
    const job = workflow({ name: 'job', run: (ctx, name: string) => ctx.step('note', () => ran.push(name)) });
    const parent = workflow({ name: 'parent', uses: [job], run: (ctx) => ctx.run('help', job, 'child') });
    const agents = [job, parent];
    const webTier = await openRuntime({ db, agents, worker: false });
    const [low, plain, high] = await Promise.all([
      webTier.start('job', 'low', { priority: -1 }),
      webTier.start('job', 'plain'),
      webTier.start('job', 'high', { priority: 1000 }),
      webTier.start('parent', null, { priority: 5 }),
    ]);
    await openRuntime({ db, agents, worker: { concurrency: 1 } });
    await Promise.all([low, plain, high].map((session) => session.settled()));
    // On a stalled machine the oldest session has its fifth claim, which the last two may feel.
    expect([...ran.slice(0, 2), ...ran.slice(2).sort()]).toEqual(['high', 'child', 'low', 'plain']);
  });

  // It takes the two seconds for which a session may be passed over.
  test.runIf(LONG || kind === 'sqlite')('starves nobody under an endless stream of urgent work', async () => {
    const db = await newDb();
    let [urgent, streaming] = [0, true];
    const more = async () => void (streaming && (await webTier.start('urgent', null, { priority: 1000 })));
    const agents = [
      workflow({ name: 'urgent', run: (ctx) => ctx.step('more', () => more().then(() => ++urgent)) }),
      workflow({ name: 'humble', run: async () => urgent }),
    ];
    const webTier = await openRuntime({ db, agents, worker: false });
    await Promise.all(Array.from({ length: 6 }, more));
    const humble = await webTier.start('humble', null, { priority: -1000 });
    for (const _ of [1, 2]) await openRuntime({ db, agents, worker: { concurrency: 1 } });
    const { output: passedBy } = await humble.settled();
    streaming = false;
    expect(passedBy).toBeGreaterThan(0);
  });
});
