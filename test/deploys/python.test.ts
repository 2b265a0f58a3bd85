import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Runtime } from 'perdure';
import { fromPython } from 'perdure/python';
import { expect, type TestContext, test } from 'vitest';
import { AGENTS, effectsIn, needFrameworks, needPython, QUIET } from '../python/support.js';
import { project, runCli } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb, tempDir } from '../support/stores.js';

const SLOW = { timeout: 240_000 };

function versions(context: TestContext, python = needPython(context)) {
  const [cwd, db] = [tempDir(), sqliteDb()];
  const target = join(AGENTS, 'versions.py');
  const open = (NEW: '' | '1', options = {}) =>
    openRuntime({ db, agents: [fromPython(target, { name: 'shop', python, cwd, env: { NEW }, ...options })] });
  return { cwd, open, effects: () => effectsIn(cwd).sort() };
}

/** Starts one session for each function, under that function's name. */
function park(runtime: Runtime, names: string[], prefix = '') {
  return Promise.all(names.map(async (name) => (await runtime.start('shop', name, { id: prefix + name })).settled()));
}

/** Wakes the sessions, and gives the reason for which each is held, or else its status. */
function wake(runtime: Runtime, ids: string[]) {
  const woken = ids.map(async (id) => {
    await runtime.session(id).signal('go', null);
    const { held, status } = await runtime.session(id).settled();
    return held?.reason ?? status;
  });
  return Promise.all(woken);
}

test('a function that no longer fits its log is foretold and held, and a roll-back finishes it', async (context) => {
  const { open, effects } = versions(context);
  const [breaking, safe] = [
    ['added', 'renamed', 'shaped'],
    ['awaited', 'patched', 'unchanged', 'was'],
  ];
  const old = await open('');
  await park(old, [...breaking, ...safe]);
  expect(await old.check()).toEqual({ ok: true, checked: 7, problems: [] });
  await old.close();

  const next = await open('1');
  const { problems } = await next.check();
  expect(problems.sort((a, b) => a.session.localeCompare(b.session))).toMatchObject([
    { session: 'added', reason: 'code_changed', message: expect.stringMatching(/"fraud".*"charge"/) },
    { session: 'renamed', reason: 'code_changed', message: expect.stringMatching(/"bill".*"charge"/) },
    { session: 'shaped', reason: 'code_changed', message: expect.stringContaining('"output"') },
  ]);
  expect(await wake(next, breaking)).toEqual(breaking.map(() => 'code_changed'));
  expect(await wake(next, safe)).toEqual(safe.map(() => 'completed'));
  await next.close();

  const back = await open('');
  for (const id of breaking) expect(await back.session(id).settled()).toMatchObject({ output: 'done', requests: [] });
  expect(effects()).toEqual([...breaking, ...safe].map((id) => `${id} charge`).sort());
});

test('a new turn takes a patch, has its output checked and its step tried again, under an alias too', async (context) => {
  const { open, effects } = versions(context);
  const first = await open('1');
  const [shaped] = await park(first, ['shaped', 'patched', 'awaited', 'flaky']);
  expect(shaped.error?.message).toMatch(/"charge" ran, but its result does not fit/);
  await first.close();

  const renamed = await open('1', { name: 'store', aliases: ['shop'] });
  expect(await wake(renamed, ['patched', 'awaited', 'flaky'])).toEqual(['completed', 'completed', 'completed']);
  const { output } = await renamed.session('flaky').state();
  expect(output).toEqual([expect.any(String), output?.[0]]);
  expect(effects()).toEqual(['awaited charge', 'awaited fraud', 'patched charge', 'patched fraud', 'shaped charge']);
});

test('unchanged code is not held while one of its branches is slow to reach a recorded step', async (context) => {
  const runtime = await versions(context).open('');
  await park(runtime, ['branched']);
  await runtime.session('branched').signal('go', null);
  expect(await wake(runtime, ['branched'])).toEqual(['completed']);
});

test('a Pydantic model checks a result, live and in a replay', async (context) => {
  const { open } = versions(context, needFrameworks(context));
  const old = await open('');
  expect(await park(old, ['modelled'])).toMatchObject([{ status: 'waiting' }]);
  await old.close();
  const next = await open('1');
  expect(await wake(next, ['modelled'])).toEqual(['code_changed']);
  const [{ error }] = await park(next, ['modelled'], 'new-');
  expect(error?.message).toMatch(/does not fit its "output".*cents/s);
});

test('a retry clears a failure that Python has wrapped in another error', async (context) => {
  const { cwd, open, effects } = versions(context);
  const runtime = await open('');
  const [{ error }] = await park(runtime, ['wrapped']);
  expect(error?.message).toMatch(/^RuntimeError: The order could not be finished/);
  writeFileSync(join(cwd, 'mended'), '');
  await runtime.session('wrapped').retry();
  expect(await wake(runtime, ['wrapped'])).toEqual(['completed']);
  expect(effects()).toEqual(['wrapped charge']);
});

test('perdure check takes a Python file', async (context) => {
  const files = ['versions.py', 'shop.py'].map((name) => [name, readFileSync(join(AGENTS, name))]);
  const { dir: cwd } = project(Object.fromEntries(files));
  const perdure = (NEW: string, ...args: string[]) =>
    runCli(args, { cwd, env: { NEW, PERDURE_PYTHON: needPython(context) } });
  await perdure('', 'run', 'versions.py', 'renamed', '--session', 's');
  const [same, changed] = await Promise.all(['', '1'].map((NEW) => perdure(NEW, 'check', 'versions.py', '--json')));
  expect([same.status, same.json()]).toEqual([0, { ok: true, checked: 1, problems: [] }]);
  expect([changed.status, changed.json().problems]).toMatchObject([1, [{ session: 's', reason: 'code_changed' }]]);
  expect(effectsIn(cwd)).toEqual(['s charge']);
});

// Importing a framework takes seconds, so each has one story, and its workers share one Python process.
test.for(['langgraph', 'langchain', 'executor', 'adk'])(
  'with %s, one turn is retried, outlives a restart unheld, and waits out an outage',
  SLOW,
  async (framework, context) => {
    const answered: string[] = [];
    const failing = { charge: 403, end: 503 };
    const provider = await mockProvider(({ body }) => {
      const sent = JSON.stringify(body);
      const next = sent.includes('charged 42') ? 'end' : sent.includes('stock of apple') ? 'charge' : 'lookup';
      if (failing[next]) return { error: { status: failing[next], headers: { 'x-should-retry': 'false' } } };
      answered.push(next);
      const args = next === 'charge' ? { cents: 42 } : { item: 'apple' };
      return next === 'end' ? 'All done.' : { calls: [{ tool: next, args }] };
    });
    const cwd = tempDir();
    const shop = fromPython(join(AGENTS, `with_${framework}.py`), {
      name: 'shop',
      python: needFrameworks(context),
      cwd,
      env: { ...provider.env, ...QUIET },
      tools: { charge: { approval: true } },
    });
    context.onTestFinished(() => shop.close?.());
    const options = { db: sqliteDb(), agents: [{ ...shop, close: undefined }] };
    const first = await openRuntime(options);
    const failed = await first.start('shop', 'An apple.', { id: 's' });
    expect((await failed.settled()).status).toBe('failed');
    failing.charge = 0;
    await failed.retry();
    const { requests } = await failed.settled();
    expect(requests).toMatchObject([{ kind: 'approval', tool: 'charge' }]);
    await first.close();

    const runtime = await openRuntime({ ...options, outageSeconds: 600 });
    expect(await runtime.check()).toEqual({ ok: true, checked: 1, problems: [] });
    const session = runtime.session('s');
    await session.answer(requests[0].id, { decision: 'approve' });
    await eventOf(session, 'session.held');
    failing.end = 0;
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'All done.' });
    expect((await eventsOf(session, 'session.held')).map(({ data }) => data.reason)).toEqual(['unavailable']);
    expect(await eventsOf(session, 'request.opened')).toHaveLength(1);
    expect(answered).toEqual(['lookup', 'charge', 'end']);
    expect(effectsIn(cwd)).toEqual([...(framework === 'langgraph' ? ['greet'] : []), 'lookup apple', 'charge 42']);
  },
);
