import fc from 'fast-check';
import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

const KINDS = ['effect', 'effect', 'effect', 'read', 'sleep', 'receive', 'approve', 'child'] as const;
const CASES = Number(process.env.PERDURE_TEST_CASES ?? 150);

/** `id` is what the verb is for, whatever its key. The verbs of one stage run at once. */
type Verb = { id: string; key: string; kind: (typeof KINDS)[number]; was?: string; patch?: boolean };

const kind = fc.constantFrom(...KINDS);
const cases = fc.record({
  stages: fc.array(fc.array(kind, { minLength: 1, maxLength: 2, size: 'xsmall' }), { minLength: 1, maxLength: 6 }),
  parkAfter: fc.nat(),
  change: fc.constantFrom('none', 'rename', 'rename with was', 'add', 'add with patched', 'remove', 'move', 'kind'),
  at: fc.nat(),
  to: fc.nat(),
  kind,
});

function versionsOf({ stages, parkAfter, change, at, to, kind }) {
  const before: Verb[][] = stages.map((kinds, i) =>
    kinds.map((kind, j) => ({ id: `${i}.${j}`, key: `k${i}.${j}`, kind })),
  );
  before.splice((parkAfter % before.length) + 1, 0, [{ id: 'park', key: 'park', kind: 'receive' }]);
  const after = structuredClone(before);
  const place = at % after.length;
  const [verb] = after[place];
  if (change.startsWith('rename'))
    Object.assign(verb, { key: 'renamed', was: change === 'rename' ? undefined : verb.key });
  else if (change.startsWith('add')) after.splice(place, 0, [{ id: 'new', key: 'new', kind, patch: change !== 'add' }]);
  else if (change === 'remove') after[place].shift();
  else if (change === 'move') after.splice(to % after.length, 0, ...after.splice(place, 1));
  else if (change === 'kind') verb.kind = kind;
  return { before, after };
}

function definitionsOf(programs: Verb[][][], done: string[]) {
  const child = workflow({ name: 'child', run: (ctx, deed: string) => ctx.step('act', () => done.push(deed)) });
  async function perform(ctx, { id, key, kind, was, patch }: Verb) {
    const deed = `${ctx.sessionId} ${id} ${kind}`;
    if (patch && !(await ctx.patched(key))) return;
    if (kind === 'effect') await ctx.step(key, () => done.push(deed), { was });
    else if (kind === 'read') await ctx.step(key, () => 1, { effect: 'read', was });
    else if (kind === 'sleep') await ctx.sleep(key, { ms: 1 }, { was });
    else if (kind === 'receive') await ctx.receive(key, { topic: id === 'park' ? 'park' : 'bell', was });
    else if (kind === 'approve') await ctx.approve(key, {}, { was, expiry: { seconds: 0.001 } });
    else await ctx.run(key, child, deed, { was });
  }
  return programs.map((stages, index) =>
    workflow({
      name: `w${index}`,
      uses: [child],
      async run(ctx) {
        for (const stage of stages) await Promise.all(stage.map((verb) => perform(ctx, verb)));
      },
    }),
  );
}

/** Approvals expire by themselves, so only a hold or the signal "park" keeps a run waiting for good. */
async function rested(session, isEnd) {
  await expect.poll(async () => isEnd(await session.settled()), { timeout: 120_000 }).toBe(true);
  return session.state();
}

test(`${CASES} random changes to random workflows repeat no effect, check foretells them, and a roll-back ends every hold`, {
  timeout: 600_000,
}, async () => {
  const sample = fc.sample(cases, { seed: Number(process.env.PERDURE_TEST_SEED ?? 8), numRuns: CASES });
  const versions = sample.map(versionsOf);
  const db = sqliteDb();
  const done: string[] = [];
  const open = (version: 'before' | 'after', worker = true) =>
    openRuntime({
      db,
      worker,
      agents: definitionsOf(
        versions.map((each) => each[version]),
        done,
      ),
    });
  const forEach = (runtime, act) => Promise.all(sample.map((_, index) => act(runtime.session(`s${index}`), index)));
  const hasEnded = ({ status, held }) => status !== 'waiting' || held !== undefined;

  const old = await open('before');
  await forEach(old, async (session, index) => {
    await old.start(`w${index}`, null, { id: session.id });
    for (let bells = 0; bells < 14; bells++) await session.signal('bell');
    await expect
      .poll(async () => (await eventsOf(session, 'wait.started')).some(({ data }) => data.key === 'park'), {
        timeout: 120_000,
      })
      .toBe(true);
    await session.settled();
  });
  await old.close();

  const doneBefore = done.length;
  const { problems } = await (await open('after', false)).check();
  expect(done).toHaveLength(doneBefore);
  const next = await open('after');
  const states = await forEach(next, async (session) => {
    await session.signal('park');
    return rested(session, hasEnded);
  });
  await next.close();

  const tally = { held: 0, finished: 0, undecided: 0 };
  for (const [index, { id, status, held }] of states.entries()) {
    const subject = JSON.stringify({ id, ...sample[index], ...versions[index] });
    const foretold = problems.find(({ session }) => session === id)?.reason;
    expect(held?.reason ?? status, subject).toMatch(/^(code_changed|completed)$/);
    if (foretold !== 'undecided') expect(held?.reason, subject).toBe(foretold);
    if (/none|with/.test(sample[index].change)) expect([foretold, status], subject).toEqual([undefined, 'completed']);
    tally[foretold === 'undecided' ? foretold : held ? 'held' : 'finished'] += 1;
  }
  expect(tally.held).toBeGreaterThan(tally.undecided);
  expect(tally.finished).toBeGreaterThan(tally.undecided);

  const ends = await forEach(await open('before'), (session) => rested(session, hasEnded));
  expect(
    ends.filter(({ status }) => status !== 'completed').map(({ id, held }) => [id, held, sample[id.slice(1)].change]),
  ).toEqual([]);
  expect(done.filter((deed, index) => done.indexOf(deed) < index)).toEqual([]);
});
