import { type Assignment, agent, board, type Runtime, workflow } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { ledgerFold, OPENING } from '../../src/team/board/state.js';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

const role = (name: string, run: (task: Assignment) => unknown) =>
  workflow<Assignment>({ name, run: (ctx, task) => ctx.step('work', () => run(task), { effect: 'read' }) });
const echo = role('echo', ({ title, context }) => [...context.map(({ result }) => result), title].join('+'));

async function open(roles, db?: string, options = {}) {
  const runtime = await openRuntime({ db, agents: [board({ name: 'b', roles, ...options })] });
  const session = runtime.session('board:b');
  return { runtime, session, tasks: runtime.board('b') };
}

/** Waits until a task has ended, and gives it. */
async function ended(runtime: Runtime, id: string) {
  for await (const { type, data } of runtime.session('board:b').events({ follow: true }))
    if (type === 'task.ended' && data.task.id === id) break;
  return runtime.board('b').task(id);
}

onEachStore('a board', (newDb) => {
  test('runs tasks by priority once their dependencies are done, finished ones included', async () => {
    const { runtime, tasks } = await open({ echo }, await newDb(), { concurrency: 1 });
    await tasks.add([
      { id: 'c', title: 'C', dependsOn: ['a', 'b'], priority: 9 },
      { id: 'a', title: 'A' },
      { id: 'b', title: 'B\0', priority: 1 },
    ]);
    expect((await ended(runtime, 'c')).result).toBe('B\0+A+C');
    await tasks.add([{ id: 'd', title: 'D', dependsOn: ['a'] }]);
    expect((await ended(runtime, 'd')).result).toBe('A+D');
    const first = await tasks.finished({ limit: 3 });
    const rest = await tasks.finished({ cursor: first.next });
    expect([...first.items, ...rest.items].map(({ id }) => id)).toEqual(['d', 'c', 'a', 'b']);
    expect(await tasks.state()).toMatchObject({ tasks: [], counts: { done: 4 } });
  });

  test('adds a task once under one id, even after it has finished', async () => {
    const { runtime, tasks } = await open({ echo }, await newDb());
    await tasks.add([{ id: 'a', title: 'A' }]);
    await ended(runtime, 'a');
    expect(await tasks.add([{ id: 'a', title: 'A' }])).toMatchObject([{ status: 'done' }]);
    await expect(tasks.add([{ id: 'a', title: 'Other' }])).rejects.toMatchObject({ code: 'conflict' });
    expect((await tasks.state()).counts.done).toBe(1);
  });

  test('gives a task to one of many claimants', async () => {
    const { tasks } = await open({ hands: 'outside' }, await newDb());
    await tasks.add([{ title: 'A' }, { title: 'B' }]);
    const claims = await Promise.all([1, 2, 3, 4, 5].map((n) => tasks.claim({ role: 'hands', worker: `w${n}` })));
    expect(claims.flatMap((task) => task?.title ?? []).sort()).toEqual(['A', 'B']);
  });

  test('takes a task back when its lease runs out, and refuses the stale finish', async () => {
    const { session, tasks } = await open({ hands: 'outside' }, await newDb());
    await tasks.add([{ id: 'a', title: 'A' }]);
    const stale = (await tasks.claim({ role: 'hands', worker: 'slow' })).lease.token;
    await tasks.renew('a', stale, { leaseSeconds: 0.05 });
    for await (const { data } of session.events({ follow: true })) if (data.changes?.status === 'ready') break;
    const { lease, notes } = await tasks.claim({ role: 'hands', worker: 'quick' });
    expect(notes).toEqual(['Attempt 1: The lease of slow ran out.']);
    await expect(tasks.finish('a', stale, { result: 'late' })).rejects.toMatchObject({ code: 'conflict' });
    await expect(tasks.renew('a', stale)).rejects.toMatchObject({ code: 'conflict' });
    await tasks.finish('a', lease.token, { result: 'in time' });
    expect(await tasks.finish('a', lease.token, { result: 'again' })).toMatchObject({
      status: 'done',
      result: 'in time',
    });
  });

  test("waits for a person's review, and passes a rejection to the next attempt", async () => {
    const writer = role('writer', ({ notes }) => notes[0] ?? 'draft');
    const { runtime, session, tasks } = await open({ writer: { agent: writer, review: 'person' } }, await newDb());
    await tasks.add([{ id: 'a', title: 'A' }]);
    await session.answer((await session.settled()).requests[0].id, {
      decision: 'deny',
      reason: 'Shorter.',
      by: 'editor',
    });
    const [second] = (await session.settled()).requests;
    expect(second.args.result).toContain('Rejected by editor: Shorter.');
    await session.answer(second.id, { decision: 'approve', args: { result: 'edited' } });
    expect(await ended(runtime, 'a')).toMatchObject({ status: 'done', result: 'edited', attempts: 2 });
  });

  test('finds its finished tasks again when the index is lost', async () => {
    const { runtime, session, tasks } = await open({ echo }, await newDb());
    await tasks.add([{ id: 'a', title: 'A' }]);
    await session.settled();
    await runtime.core.store.database.all('delete from perdure.finished_tasks');
    await tasks.add([{ id: 'b', title: 'B', dependsOn: ['a'] }]);
    expect((await ended(runtime, 'b')).result).toBe('A+B');
  });
});

describe('a board', () => {
  test.each([
    [[{ title: 'A', role: 'ecko' }], 'no role "ecko". Did you mean "echo"'],
    [
      [
        { id: 'a', title: 'A', dependsOn: ['b'] },
        { id: 'b', title: 'B', dependsOn: ['a'] },
      ],
      'cycle: a -> b -> a',
    ],
    [[{ title: 'A' }, { title: 'B', dependsOn: ['nope'] }], 'depends on "nope"'],
    [[{ title: 'A', priority: 'high' }], 'tasks.0.priority'],
  ])('refuses %j with the cause, and adds nothing', async (given, cause) => {
    const { session, tasks } = await open({ echo });
    await expect(tasks.add(given)).rejects.toThrow(cause);
    expect(await eventsOf(session, 'task.added')).toEqual([]);
  });

  test('refuses an unknown reviewer, an unknown role in a goal, and work under a missing budget', async () => {
    expect(() => board({ name: 'b', roles: { echo: { agent: echo, review: 'boss' } } })).toThrow('no reviewer "boss"');
    const { runtime, tasks } = await open({ echo }, undefined, { budget: 'team' });
    await expect(runtime.start('b', { tasks: [{ title: 'A', role: 'boss' }] })).rejects.toThrow('no role "boss"');
    await expect(tasks.add([{ title: 'A' }])).rejects.toThrow('no budget "team"');
  });

  test('goes on after malformed commands', async () => {
    const { runtime, session, tasks } = await open({ echo });
    const junk = [
      null,
      7,
      [],
      { type: 'constructor' },
      { type: 'add', tasks: 1, replyTo: 'no\0one' },
      { id: 'x', type: 'cancel', task: 'no', replyTo: 'gone' },
    ];
    for (const value of junk) await session.signal('board', value);
    await tasks.add([{ id: 'a', title: 'A' }]);
    expect((await ended(runtime, 'a')).result).toBe('A');
    expect((await eventsOf(session, 'board.replied')).filter(({ data }) => data.error)).toHaveLength(junk.length);
  });

  test('fails a task after its attempts, cancels its dependants, and fails the goal', async () => {
    let calls = 0;
    const broken = role('broken', () => Promise.reject(new Error(`Failure ${++calls}.`)));
    const { runtime } = await open({ broken: { agent: broken, attempts: 2 }, echo });
    const goal = await runtime.start('b', {
      tasks: [
        { id: 'a', title: 'A' },
        { title: 'B', role: 'echo', dependsOn: ['a'] },
      ],
    });
    expect((await goal.settled()).error).toEqual({ code: 'task_failed', message: 'Task "a" failed: Failure 2.' });
    expect((await eventsOf(goal, 'task.ended')).map(({ data }) => data.task.status)).toEqual(['failed', 'cancelled']);
  });

  test('hands a task on with its context, from an agent, a person and an outside worker', async () => {
    const model = scriptedModel([
      { tool: 'hand_on', args: { role: 'nobody', note: 'x' } },
      { tool: 'hand_on', args: { role: 'idle', note: 'one' } },
    ]);
    const triage = agent({ name: 'triage', model, tools: board.tools() });
    const last = role('last', ({ notes }) => notes);
    const { runtime, session, tasks } = await open({ triage, idle: 'outside', hands: 'outside', last });
    await tasks.add([{ id: 'a', title: 'A' }]);
    await session.settled();
    await tasks.handOn('a', { role: 'hands', note: 'two', by: 'editor' });
    const { lease } = await tasks.claim({ role: 'hands', worker: 'w' });
    await expect(tasks.handOn('a', { role: 'last', note: 'x' })).rejects.toMatchObject({ code: 'conflict' });
    await tasks.finish('a', lease.token, { result: 3, handOn: { role: 'last', note: 'three' } });
    expect((await ended(runtime, 'a')).result).toEqual([
      'Handed on by triage: one',
      'Handed on by editor: two',
      'Handed on by w: three\n3',
    ]);
  });

  test('lets any agent add to a standing board', async () => {
    const model = scriptedModel([{ tool: 'add_tasks', args: { tasks: [{ id: 'a', title: 'A' }] } }, 'Added.']);
    const clerk = agent({ name: 'clerk', model, tools: board.tools('b') });
    const runtime = await openRuntime({ agents: [clerk, board({ name: 'b', roles: { echo } })] });
    await runtime.start(clerk, 'Go', { id: 's1' });
    expect(await ended(runtime, 'a')).toMatchObject({ result: 'A', by: 's1' });
  });

  test('cancels a running task and one under review, and works again after its session is cancelled', async () => {
    const slow = role('slow', () => latch().opened);
    const { runtime, session, tasks } = await open({ slow, echo, checked: { agent: echo, review: 'person' } });
    await tasks.add([
      { id: 'a', title: 'A' },
      { id: 'b', title: 'B' },
      { id: 'r', title: 'R', role: 'checked' },
    ]);
    await eventOf(session, 'request.opened');
    for (const id of ['a', 'r']) {
      await tasks.cancel(id, { by: 'editor' });
      expect(await ended(runtime, id)).toMatchObject({ status: 'cancelled', error: 'Cancelled by editor.' });
    }
    await session.cancel();
    await session.settled();
    expect((await tasks.task('b')).status).toBe('cancelled');
    await tasks.add([{ id: 'c', title: 'C', role: 'echo' }]);
    expect((await ended(runtime, 'c')).result).toBe('C');
  });

  test('waits through a sleeping task when given a goal', async () => {
    const sleeper = workflow({ name: 'sleeper', run: (ctx) => ctx.sleep('nap', { ms: 150 }).then(() => 'awake') });
    const { runtime } = await open({ sleeper });
    expect((await (await runtime.start('b', 'Nap')).settled()).output).toBe('awake');
  });

  test("gives the work's result, even if whoever split the goal up finishes last", async () => {
    const add = { tool: 'add_tasks', args: { tasks: [{ title: 'A', role: 'echo' }] } };
    const done = latch<string>();
    const lead = agent({ name: 'lead', model: scriptedModel([add, () => done.opened]), tools: board.tools() });
    const goal = await (await open({ lead, echo })).runtime.start('b', 'Go');
    await eventOf(goal, 'task.ended');
    done.open('Planned.');
    expect((await goal.settled()).output).toBe('A');
  });

  test('applies each command and review once, with a crash at any commit', async () => {
    const commands = [
      {
        id: '1',
        type: 'add',
        tasks: [
          { id: 'a', title: 'A' },
          { id: 'b', title: 'B', role: 'echo', dependsOn: ['a'] },
        ],
      },
      { id: '2', type: 'claim', role: 'hands', worker: 'w' },
      { id: '3', type: 'finish', task: 'a', token: '2', result: 'by hand' },
    ];
    await crashAtEveryCommit(() => ({
      agent: board({ name: 'b', roles: { hands: { agent: 'outside', review: 'person' }, echo } }),
      input: OPENING,
      followUps: commands.map((command) => (session) => session.signal('board', command)),
      answer: () => ({ decision: 'approve' }),
      check({ events }) {
        const dataOf = (type: string) => events.filter((event) => event.type === type).map(({ data }) => data);
        expect(dataOf('board.replied').map(({ ids }) => ids)).toEqual([['a', 'b'], ['a'], ['a']]);
        expect(dataOf('request.opened')).toHaveLength(1);
        expect(dataOf('task.ended').map(({ task }) => [task.result, task.attempts])).toEqual([
          ['by hand', 1],
          ['by hand+B', 1],
        ]);
      },
    }));
  });

  test('keeps no finished task in its fold', async () => {
    const { session, tasks } = await open({ echo });
    await tasks.add(Array.from({ length: 60 }, (_, index) => ({ title: `Task ${index}` })));
    await session.settled();
    const ledger = ledgerFold.initial();
    for (const event of await eventsOf(session)) ledgerFold.apply(ledger, event);
    expect(ledger.counts.done).toBe(60);
    expect(JSON.stringify(ledger).length).toBeLessThan(300);
  });
});
