import { resolve } from 'node:path';
import { board, schedule } from 'perdure';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { eventOf } from '../support/runtime.js';
import { echo, openServer } from '../support/server.js';

const agents = () => [
  board({ name: 'chores', roles: { hands: 'outside', echo } }),
  schedule({ name: 'yearly', every: { days: 365 }, agent: echo }),
];

test('an outside worker claims, renews and finishes over HTTP', async () => {
  const { client, call } = await openServer({ agents: agents() });
  const chores = client().board('chores');
  const [{ id }] = await chores.add([{ title: 'Sweep', input: { room: 3 } }]);
  const task = await chores.claim({ role: 'hands', worker: 'w1' });
  expect(task).toMatchObject({ id, input: { room: 3 }, assignee: 'w1' });
  expect(await chores.claim({ role: 'hands', worker: 'w2' })).toBeNull();
  expect((await chores.renew(id, task.lease.token, { leaseSeconds: 600 })).lease.until).toBeGreaterThan(
    task.lease.until,
  );
  expect((await call('POST', `/v1/boards/chores/tasks/${id}/finish`, { token: 'stale' })).status).toBe(409);
  expect((await call('POST', '/v1/boards/chores/claims', { role: 'echo', worker: 'w' })).status).toBe(400);
  await chores.finish(id, task.lease.token, { result: 'Swept' });
  expect((await chores.finished()).items).toMatchObject([{ id, status: 'done', result: 'Swept' }]);
});

test('the commands work on a server, and keep text as text', async () => {
  const { url, runtime } = await openServer({ agents: agents() });
  const { perdure: local } = project();
  const perdure = (...args: string[]) => local(...args, '--url', url);
  const added = await perdure('board', 'add', 'chores', 'Sweep\x1b[2J', '--id', 'a', '--priority', '-2', '--json');
  expect(added.json()).toMatchObject({ id: 'a', status: 'ready', priority: -2 });
  const [shown, refused] = await Promise.all([
    perdure('board', 'show', 'chores'),
    perdure('board', 'add', 'chores', 'Mop', '--role', 'feet'),
    perdure('schedule', 'run', 'yearly'),
  ]);
  expect(shown.stdout).toMatch(/a +ready +hands.*Sweep\\u001b\[2J\n1 ready/);
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining('no role "feet"')]);
  await eventOf(runtime.session('schedule:yearly'), 'slot.taken');
  expect((await perdure('schedule', '--json')).json()).toMatchObject([{ name: 'yearly', started: 1 }]);
});

test('perdure run makes one run of the example, under its budget, and starts no schedule', async () => {
  const { perdure } = project();
  const run = await perdure('run', resolve(import.meta.dirname, '../../examples/team/agent.ts'), 'now', '--json');
  expect(run.json()).toMatchObject({ status: 'completed', output: expect.stringContaining('# Morning digest') });
  expect((await perdure('schedule', 'ls', '--json')).json()).toEqual([]);
});
