import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { agent, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { project } from '../support/cli.js';
import { openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { sqliteDb } from '../support/stores.js';
import { flow, signalled, site } from './rig.js';

const orders = (key: string) => `
  import { existsSync } from 'node:fs';
  import { workflow } from 'perdure';
  export default workflow({ name: 'flow', async run(ctx) {
    await ctx.step('${key}', () => { if (existsSync('down')) throw new Error('Billing is down.'); });
    return ctx.receive('go');
  } });`;
const parked = (key: string) => flow((ctx) => ctx.step(key, () => 1).then(() => ctx.receive('go')));

test('check groups like problems over all tenants, exits with 1, and leaves the store as it was', async () => {
  const db = sqliteDb();
  const runtime = await openRuntime({
    db,
    agents: [parked('charge'), workflow({ name: 'gone', run: (ctx) => ctx.receive('go') })],
  });
  const starts = Array.from({ length: 7 }, (_, index) => runtime.start('flow', 1, { id: `s${index}` }));
  for (const session of await Promise.all([...starts, runtime.tenant('acme').start('gone', 1, { id: 'g' })]))
    await session.settled();
  await signalled(runtime.session('s0'));
  await runtime.close();
  const before = readFileSync(db);
  const { perdure } = project({ 'old.ts': orders('charge'), 'new.ts': orders('bill') }, { PERDURE_DB: db });

  const [text, json, clean, absent] = await Promise.all([
    perdure('check', 'new.ts'),
    perdure('check', 'new.ts', '--json'),
    perdure('check', 'old.ts', '--tenant', 'default', '--json'),
    perdure('check', 'old.ts', '--db', 'typo.db'),
  ]);
  expect(text.stdout).toMatch(
    /6 sessions would be held.*\n.*"bill".*"charge".*\n.*and 1 more.*\n.*was:[\s\S]*1 session would be held[\s\S]*acme\/g[\s\S]*Checked 7/,
  );
  expect([text.status, json.status, clean.status, absent.status]).toEqual([1, 1, 0, 2]);
  expect(json.json().problems).toContainEqual({ session: 's1', reason: 'code_changed', message: expect.any(String) });
  expect(clean.json()).toEqual({ ok: true, checked: 6, problems: [] });
  expect(readFileSync(db).equals(before)).toBe(true);
});

test('check names approvals and queued input that no longer fit, and what it cannot see past, and runs nothing', async () => {
  const shop = site(sqliteDb());
  const model = scriptedModel([{ calls: [{ tool: 'refund', args: { cents: 1 } }, { tool: 'mail' }] }]);
  const asking = (name, input?) => tool({ name, input, approval: true, execute: shop.does(name) });
  const refund = (shape) => asking('refund', z.object(shape));
  const runtime = await shop.begin([
    agent({ name: 'a', model, tools: [refund({ cents: z.number() }), asking('mail')] }),
    parked('charge'),
  ]);
  const session = await runtime.start('flow', { order: 1 }, { id: 'f' });
  await session.settled();
  await session.send({ order: 'two' });

  const peeking = flow((ctx) => ctx.step('peek', shop.does('peek'), { effect: 'read' }), {
    input: z.object({ order: z.number() }),
  });
  const { problems } = await shop.check([
    agent({ name: 'a', model, tools: [refund({ dollars: z.number() })] }),
    peeking,
  ]);
  expect(
    problems
      .map(({ session, reason, message }) => [session, reason, /dollars|mail|peek|order/.exec(message)?.[0]])
      .sort(),
  ).toEqual([
    ['f', 'invalid_input', 'order'],
    ['f', 'undecided', 'peek'],
    ['s', 'invalid_arguments', 'dollars'],
    ['s', 'unknown_tool', 'mail'],
  ]);
  expect([shop.done, model.calls]).toEqual([[], 1]);
});

test('resume exits with 3 under changed code, show and ls say why, and the old file finishes the session', async () => {
  const { perdure } = project({ 'old.ts': orders('charge'), 'new.ts': orders('bill') });
  await perdure('run', 'old.ts', 'x', '--session', 's');
  await perdure('signal', 's', 'go', 'done');
  const held = await perdure('resume', 'new.ts', 's');
  expect([held.status, held.stderr]).toEqual([3, expect.stringMatching(/Code changed[\s\S]*perdure approve s r1/)]);
  const [show, ls] = await Promise.all([perdure('show', 's'), perdure('ls')]);
  expect(show.stdout).toMatch(/held \(code_changed\)[\s\S]*Held .*"bill"/);
  expect(ls.stdout).toMatch(/s +flow +held \(code_changed\)/);
  expect(await perdure('resume', 'old.ts')).toMatchObject({ status: 0, stdout: 'done\n' });
});

test('perdure retry carries on one failed session, or all that match', async () => {
  const { dir, perdure } = project({ 'flow.ts': orders('charge') });
  const db = join(dir, '.perdure/perdure.db');
  const fails = (name) =>
    workflow({ name, run: (ctx) => ctx.step('charge', () => Promise.reject(new Error('Billing is down.'))) });
  const runtime = await openRuntime({ db, agents: [fails('flow'), fails('other')] });
  for (const [id, name] of Object.entries({ a: 'flow', b: 'flow', c: 'flow', d: 'other' }))
    await (await runtime.start(name, 1, { id })).settled();
  await runtime.close();

  expect((await perdure('retry', 'a')).stdout).toContain('The retry is in the inbox of a');
  const [again, none, both] = await Promise.all([
    perdure('retry', 'a'),
    perdure('retry', '--since', '2999-01-01', '--json'),
    perdure('retry', 'a', '--agent', 'flow'),
  ]);
  expect([again.status, none.json(), both.status]).toEqual([2, { retried: [], refused: [] }, 2]);
  expect((await perdure('retry', '--agent', 'flow', '--since', '1h', '--json')).json().retried.sort()).toEqual([
    'b',
    'c',
  ]);
  const states = (await perdure('resume', 'flow.ts', '--json')).json();
  expect(states.map(({ status }) => status)).toEqual(['waiting', 'waiting', 'waiting']);
});

test('a server shows holds in the state and the metrics, and offers retry and check', async () => {
  const db = sqliteDb();
  await (await site(db).begin([parked('charge')])).close();
  let tries = 0;
  const flaky = workflow({
    name: 'flaky',
    run: (ctx) => ctx.step('x', () => (++tries > 1 ? 'ok' : Promise.reject(new Error('Down.')))),
  });
  const { client, call } = await openServer({ db, agents: [parked('bill'), flaky] });
  expect(await client().check()).toMatchObject({ ok: false, checked: 1 });
  expect((await signalled(client().session('s'))).held?.reason).toBe('code_changed');
  expect((await call('GET', '/metrics')).text).toContain('perdure_held_sessions{reason="code_changed"} 1');
  expect((await call('POST', '/v1/sessions/s/retry', {})).status).toBe(409);

  const session = await client().start('flaky');
  await session.settled();
  expect((await call('POST', `/v1/sessions/${session.id}/retry`)).status).toBe(202);
  expect((await session.settled()).output).toBe('ok');
});
