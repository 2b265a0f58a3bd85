import { setImmediate } from 'node:timers/promises';
import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { LONG } from '../support/long.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { eventsOf, openRuntime } from '../support/runtime.js';

const SEEDS = LONG ? Array.from({ length: 20 }, (_, at) => at + 1) : [1];
const ACTS_OF_EACH_CALLER = LONG ? 100 : 20;
const KEYS = ['a', 'b', 'c'];

function randomBelow(seed: number) {
  let state = seed * 7919;
  return (bound: number) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % bound;
  };
}

test.for(SEEDS)(
  'random sends, cancels and removals never overlap turns or block a key (seed %i)',
  async (seed, context) => {
    needPostgres(context);
    const db = await postgresDb();
    const [faults, spans]: [unknown[], Record<string, number[]>] = [[], {}];
    let tick = 0;
    const job = workflow({
      name: 'job',
      async run(ctx, name: string) {
        const mark = () => {
          spans[name] = [...(spans[name] ?? []), ++tick];
          return setImmediate();
        };
        await ctx.step('begin', mark);
        // Some turns leave their worker, and must keep the key all the same.
        if (name.endsWith('0')) await ctx.sleep('rest', { ms: 1 });
        await ctx.step('end', mark);
      },
    });
    const open = () => openRuntime({ db, agents: [job], onError: (error) => faults.push(error) });
    const fleet = [await open(), await open(), await open()];
    const send = (runtime, id: string, name: string) => runtime.send('job', id, name, { concurrencyKey: id[0] });

    await Promise.all(
      fleet.map(async (runtime, caller) => {
        const below = randomBelow(seed * fleet.length + caller);
        for (let act = 0; act < ACTS_OF_EACH_CALLER; act++) {
          const [id, choice] = [KEYS[below(KEYS.length)] + below(3), below(10)];
          if (choice > 1) await send(runtime, id, `${id}/${caller}/${act}`);
          else
            await (choice ? runtime.session(id).cancel() : runtime.remove(id, { force: true })).catch((error) =>
              expect(error.code).toBe('not_found'),
            );
        }
      }),
    );

    const [runtime] = fleet;
    for (const key of KEYS) await send(runtime, `${key}-last`, `${key}-last`);
    const ended: string[] = [];
    for (const { id } of (await runtime.sessions()).items) {
      const session = runtime.session(id);
      expect((await session.settled()).status).toBeOneOf(
        id.endsWith('last') ? ['completed'] : ['completed', 'cancelled'],
      );
      const inputs = (await eventsOf(session, 'turn.started')).map(({ data }) => data.input);
      for (const { data } of await eventsOf(session, 'turn.ended'))
        if (data.status === 'completed') ended.push(inputs[data.turn - 1]);
    }
    // A step that a cancel or a removal has cut off cannot be stopped, so only the turns that completed are compared.
    for (const key of KEYS) {
      const turns = ended.filter((name) => name[0] === key).sort((a, b) => spans[a][0] - spans[b][0]);
      const ticks = turns.flatMap((name) => spans[name]);
      expect([ticks, turns.at(-1)]).toEqual([ticks.toSorted((a, b) => a - b), `${key}-last`]);
      for (const caller of fleet.keys()) {
        const acts = turns.flatMap((name) => (name.split('/')[1] === String(caller) ? Number(name.split('/')[2]) : []));
        expect(acts).toEqual(acts.toSorted((a, b) => a - b));
      }
    }
    expect(faults).toEqual([]);
  },
);
