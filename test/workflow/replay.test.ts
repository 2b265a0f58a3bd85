import { workflow } from 'perdure';
import { crashAtEveryCommit } from 'perdure/testing';
import { expect, test } from 'vitest';
import { eventOf, latch } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { READ, started } from './run.js';

onEachStore('a replay', (newDb, kind) => {
  test('gives a race the same winner, though the loser is listed first', async () => {
    const slow = latch<string>();
    const winners: string[] = [];
    const session = await started(await newDb(), async (ctx) => {
      const steps = [ctx.step('slow', () => slow.opened, READ), ctx.step('fast', () => 'fast', READ)];
      winners.push(await Promise.race(steps));
      slow.open('slow');
      await Promise.all(steps);
      await ctx.receive('go');
    });
    await session.settled();
    await session.signal('go');
    await session.settled();
    expect(winners).toEqual(['fast', 'fast']);
  });

  test('keeps a deadline the winner over a signal that came after it', async () => {
    const session = await started(await newDb(), async (ctx) => {
      const first = await Promise.race([ctx.receive('bid'), ctx.sleep('close', { ms: 5 }).then(() => 'closed')]);
      await ctx.receive('go');
      return first;
    });
    await eventOf(session, 'wait.completed');
    await session.signal('bid', 'late');
    await session.settled();
    await session.signal('go');
    expect((await session.settled()).output).toBe('closed');
  });

  test('sees the same values and errors as the live run, whatever that did to them', async () => {
    const seen: unknown[] = [];
    const session = await started(await newDb(), async (ctx) => {
      const value = await ctx.step('value', () => ({
        at: new Date(0),
        big: 7n,
        gone: undefined,
        list: [1],
        nul: '\0',
      }));
      const nothing = await ctx.step('nothing', () => undefined);
      const error = await ctx
        .step('throws', () => Promise.reject(Object.assign(new RangeError('Too far.'), { code: 'far', extra: 1 })))
        .catch((thrown) => ({ ...thrown, message: thrown.message, isRange: thrown instanceof RangeError }));
      seen.push(structuredClone({ value, nothing, error }));
      value.list.push(2);
      await ctx.receive('go');
    });
    await session.settled();
    await session.signal('go');
    await session.settled();
    const expected = {
      value: { at: '1970-01-01T00:00:00.000Z', big: '7', list: [1], nul: '\0' },
      nothing: undefined,
      error: { name: 'RangeError', code: 'far', message: 'Too far.', isRange: false },
    };
    expect(seen).toStrictEqual([expected, expected]);
  });

  test('follows a park that neither catch nor finally saw', async () => {
    const trail: string[] = [];
    const session = await started(await newDb(), async (ctx) => {
      try {
        trail.push(String(await ctx.receive('go')));
      } catch {
        trail.push('caught');
      } finally {
        trail.push('finally');
      }
    });
    expect([(await session.settled()).status, trail]).toEqual(['waiting', []]);
    await session.signal('go', 'woken');
    await session.settled();
    expect(trail).toEqual(['woken', 'finally']);
  });

  // Each run on PostgreSQL needs a database of its own, so that store gets the shorter list.
  test('after a crash at any commit repeats no effect, through every verb', { timeout: 120_000 }, async () => {
    const items = kind === 'sqlite' ? ['a', 'b', 'c'] : [];
    const scenario = () => {
      const done: string[] = [];
      const once = (name: string) =>
        [
          name,
          () => done.push(name) && name,
          { reconcile: () => ({ done: done.includes(name), result: name }) },
        ] as const;
      const child = workflow({ name: 'child', run: (ctx, item) => ctx.step(...once(`child ${item}`)) });
      const parent = workflow({
        name: 'parent',
        uses: [child],
        async run(ctx) {
          const first = await ctx.step(...once('first'));
          const mapped = await ctx.map('all', items, (each, item) => each.run('run', child, item), { concurrency: 2 });
          await ctx.send('note', ctx.sessionId, 'noted', { topic: 'self' });
          const waits = [ctx.receive('self'), ctx.ask('who', 'Who?'), ctx.sleep('nap', { ms: 5 })];
          return [first, ...mapped, ...(await Promise.all(waits)).slice(0, 2)];
        },
      });
      const effects = ['first', ...items.map((item) => `child ${item}`)];
      return {
        agent: parent,
        answer: () => ({ decision: 'reply', value: 'me' }) as const,
        check({ state }: { state: { output: unknown } }) {
          expect(state.output).toEqual([...effects, 'noted', 'me']);
          expect(done.toSorted()).toEqual(effects.toSorted());
        },
      };
    };
    const crashes = await crashAtEveryCommit(scenario, kind === 'sqlite' ? {} : { db: newDb });
    expect(crashes.length).toBeGreaterThan(8);
  });
});
