import { crashAtEveryCommit } from 'perdure/testing';
import { expect, test } from 'vitest';
import { standIns } from '../../examples/team/stand-ins.js';
import { digestTeam } from '../../examples/team/team.js';
import { eventsOf, openRuntime } from '../support/runtime.js';

const DIGEST = '# Morning digest\nSales rose 4%, to 1,300 orders. Support closed 212 tickets, and 9 are open.';

test('the example team, from a slot of its schedule, publishes once with a crash at any commit', async () => {
  const crashes = await crashAtEveryCommit(() => {
    const posts: [key: string, text: string][] = [];
    const { morning } = digestTeam(standIns, {
      post: (key, text) => void posts.push([key, text]),
      has: (key) => posts.some(([posted]) => posted === key),
    });
    return {
      agent: morning,
      input: morning.opening,
      // The message that the schedule has sent itself for its next slot, without the wait.
      followUps: [async (session) => session.send({ schedule: 'tick', slot: (await session.state()).wakeAt })],
      async check({ session, state, events }) {
        expect(posts.map(([, text]) => text)).toEqual([DIGEST]);
        expect(await eventsOf(session, 'slot.taken')).toHaveLength(1);
        expect(events.find(({ data }) => data.child)?.data.input).toMatchObject({
          status: 'completed',
          output: DIGEST,
        });
        expect(state.usage.usd).toBeGreaterThan(0);
        expect(await eventsOf(session, 'send.completed')).toHaveLength(2);
      },
    };
  });
  expect(crashes.length).toBeGreaterThan(80);
}, 300_000);

test('the example team waits at its budget, and goes on when the cap is raised', async () => {
  const posts: string[] = [];
  const { morning } = digestTeam(standIns, { post: (_key, text) => void posts.push(text), has: () => false });
  const runtime = await openRuntime({ agents: [morning] });
  const session = runtime.session('schedule:morning');
  await session.settled();
  await runtime.budgets.set('schedule:morning', { usd: 0.0001 });
  await runtime.schedules.run('morning');
  expect([(await session.settled()).requests, posts]).toMatchObject([[{ kind: 'budget' }], []]);
  await runtime.budgets.set('schedule:morning', { usd: 1 });
  const { usage } = await session.settled();
  expect(posts).toEqual([DIGEST]);
  expect((await runtime.budgets.get('schedule:morning')).spentUsd).toBeCloseTo(usage.usd, 9);
});
