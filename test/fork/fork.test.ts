import { createServer } from 'node:http';
import { agent, tool, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test, vi } from 'vitest';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';
import { agree, shop, textOf } from './shop.js';

onEachStore('forks', (newDb) => {
  test.for([undefined, 'buy'])(
    'at every event, with input %s, is valid and has no effect unapproved',
    async (input) => {
      const { runtime, story, effects, flaws } = await shop(await newDb());
      const parent = await story();
      const events = await eventsOf(parent);
      const before = await textOf(runtime.export(['s']));
      expect(effects.splice(0).sort()).toEqual(['charge', 'note', 'ship', 'wire']);

      const forks = await Promise.all(events.map(({ seq }) => parent.fork({ at: seq, input })));
      await Promise.all(forks.map((fork) => fork.settled()));
      expect(effects).toEqual([]);
      const approved = (await Promise.all(forks.map(agree))).flat().sort();
      expect(effects.sort()).toEqual(approved);
      expect(new Set(approved)).toEqual(new Set(input ? ['charge', 'note'] : ['charge', 'note', 'ship', 'wire']));
      for (const [index, fork] of forks.entries()) {
        expect((await fork.state()).status).toBe('completed');
        expect((await eventsOf(fork)).slice(0, index + 1)).toEqual(events.slice(0, index + 1));
      }
      expect(flaws).toEqual([]);
      expect(await textOf(runtime.export(['s']))).toBe(before);
    },
  );

  test('a fork of a fork holds both histories, even from before its parent began', async () => {
    const { runtime, story } = await shop(await newDb());
    const first = await (await story()).fork({ id: 'a', at: 5, input: 'one' });
    const { seq } = await first.settled();
    const late = await first.fork({ id: 'late', input: 'two' });
    const early = await first.fork({ id: 'early', at: 2, input: 'three' });
    const inputs = async (fork: typeof late) =>
      fork.settled().then(async () => (await eventsOf(fork, 'turn.started')).map(({ data }) => data.input));
    expect(await inputs(late)).toEqual(['buy', 'one', 'two']);
    expect(await inputs(early)).toEqual(['buy', 'three']);
    const forks = [
      { id: 'late', forkedAt: seq },
      { id: 'early', forkedAt: 2 },
    ];
    expect(await runtime.tree('early')).toMatchObject({
      id: 's',
      children: [{ agent: 'packer', forkedAt: null }],
      forks: [{ id: 'a', forkedAt: 5, forks }],
    });
    expect((await runtime.diff('late', 's')).sharedSeq).toBe(5);
    expect((await runtime.diff('late', 'early')).sharedSeq).toBe(2);
  });

  test('recorded reuses results for the same arguments, in children too, and otherwise asks', async () => {
    const { story, effects } = await shop(await newDb());
    const parent = await story();
    effects.length = 0;
    const fork = await parent.fork({ at: 1, effects: 'recorded' });
    await fork.settled();
    await fork.send('deliver');
    expect(await fork.settled()).toMatchObject({ status: 'completed', output: 'Done: deliver' });
    expect((await fork.steps())[0]?.calls).toEqual((await parent.steps())[0]?.calls);
    const grandchild = await fork.fork({ at: 1, effects: 'recorded' });
    expect((await grandchild.settled()).status).toBe('completed');
    await fork.send('other');
    expect((await fork.settled()).requests).toMatchObject([{ tool: 'charge', args: { cents: 6 } }]);
    expect(effects).toEqual([]);
  });

  test('recorded gives repeated calls their results in order, across a wait', async () => {
    const { runtime } = await shop(await newDb());
    const parent = await runtime.start('clerk', 'notes');
    await parent.settled();
    const fork = await parent.fork({ at: 1, effects: 'recorded' });
    await fork.settled();
    const results = (await fork.steps()).flatMap(({ calls }) => calls.map(({ result }) => result));
    expect(results).toEqual(['note 1', 'Done: rest', 'note 2']);
  });

  test("live runs effects as usual, and keeps the tool's own approval", async () => {
    const { story, effects } = await shop(await newDb());
    const parent = await story();
    effects.length = 0;
    const fork = await parent.fork({ at: 1, effects: 'live' });
    expect(await agree(fork)).toEqual(['charge']);
    await fork.send('deliver');
    expect(await agree(fork)).toEqual([]);
    expect(effects.sort()).toEqual(['charge', 'note', 'ship', 'wire']);
  });

  test.for([
    ['ask', undefined, ['book', 'pay'], ['book A', 'pay A']],
    ['live', undefined, [], ['book A', 'pay A']],
    ['recorded', undefined, [], []],
    ['recorded', 'B', ['book', 'pay'], ['book B', 'pay B']],
  ] as const)("%s, with input %s, binds a workflow's steps and its child's", async ([mode, input, asks, runs]) => {
    const ran: string[] = [];
    const payer = workflow({ name: 'payer', run: (ctx, order) => ctx.step('pay', () => ran.push(`pay ${order}`)) });
    const flow = workflow({
      name: 'flow',
      uses: [payer],
      async run(ctx, order) {
        await ctx.step('load', () => order, { effect: 'read' });
        await ctx.step('book', () => ran.push(`book ${order}`));
        return ctx.run('payment', payer, order);
      },
    });
    const parent = await (await openRuntime({ db: await newDb(), agents: [flow] })).start('flow', 'A');
    await parent.settled();
    ran.length = 0;
    const fork = await parent.fork({ at: 1, effects: mode, input });
    expect(await agree(fork)).toEqual(asks);
    expect(ran).toEqual(runs);
    expect((await fork.state()).output).toBe(2);
    await expect(parent.fork({ instructions: 'x' })).rejects.toThrow('is a workflow');
  });

  test('instructions, tools and model can be changed, and pass to further forks', async ({ onTestFinished }) => {
    const { story, asked } = await shop(await newDb());
    const parent = await story();
    const fork = await parent.fork({ input: 'hi', instructions: 'Refuse.', tools: ['look'] });
    await fork.settled();
    await (await fork.fork({ input: 'again' })).settled();
    expect(asked.at(-1)).toMatchObject({ input: 'again', instructions: 'Refuse.', tools: ['look'] });
    await parent.send('hello');
    await parent.settled();
    expect(asked.at(-1)?.instructions).toBe('Sell.');
    await expect(parent.fork({ tools: ['lok'] })).rejects.toThrow('"look"');
    await expect(parent.fork({ model: 'nonsense' })).rejects.toThrow('nonsense');

    const models: string[] = [];
    const server = createServer(async (request, response) => {
      models.push(JSON.parse(await textOf(request)).model);
      const chunk = { choices: [{ delta: { content: 'Other.' }, finish_reason: 'stop' }] };
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${JSON.stringify(chunk)}\n\n`);
    });
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close());
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('OPENAI_BASE_URL', `http://127.0.0.1:${Object(server.address()).port}`);
    vi.stubEnv('OPENAI_API_KEY', 'dummy');
    expect((await (await parent.fork({ input: 'hi', model: 'compat/other' })).settled()).output).toBe('Other.');
    expect(models).toEqual(['other']);
  });

  test('a checkpoint names a point to fork from', async () => {
    const parent = await (await shop(await newDb())).story();
    expect(await parent.checkpoint('start', { at: 1 })).toEqual({ name: 'start', seq: 1 });
    await expect(parent.checkpoint('start', { at: 2 })).rejects.toMatchObject({ code: 'conflict' });
    await expect(parent.checkpoint('12')).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(parent.fork({ at: 'strat' })).rejects.toThrow('"start"');
    for (const at of [0, 1.5, 9999]) await expect(parent.fork({ at })).rejects.toThrow('from 1 to');
    const fork = await parent.fork({ at: 'start' });
    await fork.settled();
    expect(await eventsOf(fork, 'session.forked')).toMatchObject([{ data: { sessionId: 's', at: 1 } }]);
  });

  test('a fork shows what it inherits before any worker has run it', async () => {
    const db = await newDb();
    const { runtime, story } = await shop(db);
    const { seq, usage, output } = await (await story()).state();
    await runtime.close();
    const parent = (await openRuntime({ db })).session('s');
    const whole = await parent.fork({ id: 'whole' });
    expect(await whole.settled()).toMatchObject({ status: 'completed', seq, usage, output });
    const [reply] = await eventsOf(parent, 'model.completed');
    const part = await parent.fork({ at: reply?.seq });
    expect(await part.state()).toMatchObject({ status: 'running', output: null, usage: reply?.data.usage });
    const later = (await shop(db)).runtime.session('whole');
    await later.send('more');
    expect(await later.settled()).toMatchObject({ output: 'Done: more', usage: { steps: usage.steps + 1 } });
  });

  test('a diff gives the calls, answers and usage of each side after they part', async () => {
    const { runtime, story } = await shop(await newDb());
    const parent = await story();
    const [ended] = await eventsOf(parent, 'turn.ended');
    await agree(await parent.fork({ id: 'b', at: ended?.seq, input: 'other' }));
    const { sharedSeq, branches } = await runtime.diff('s', 'b');
    expect(sharedSeq).toBe(ended?.seq);
    expect(branches[0]?.moves.flatMap((move) => (move.kind === 'call' ? move.tool : []))).toEqual(['wire', 'packer']);
    expect(branches[1]).toMatchObject({
      output: 'Done: other',
      usage: { steps: 2 },
      moves: [
        { kind: 'input', input: 'other' },
        { kind: 'decision', decision: 'approve' },
        { kind: 'call', tool: 'charge', args: { cents: 6 }, result: 'charge 5' },
        { kind: 'reply' },
        { kind: 'end', status: 'completed' },
      ],
    });
    await expect(runtime.tenant('other').diff('s', 'b')).rejects.toMatchObject({ code: 'not_found' });
  });
});

test('a fork of 1,000 steps writes under 2 KB', async () => {
  const looper = agent({
    name: 'looper',
    model: scriptedModel(({ step }) => (step < 999 ? { tool: 'look', args: { step } } : 'Done.')),
    tools: [tool({ name: 'look', input: { type: 'object' }, effect: 'read', execute: (args) => args })],
    limits: { steps: 1000 },
  });
  const runtime = await openRuntime({ db: ':memory:', agents: [looper] });
  const parent = await runtime.start('looper', 'Go');
  expect((await parent.settled()).usage.steps).toBe(1000);
  const { database } = runtime.core.store;
  const storedBytes = async () => {
    const tables = await database.all<{ name: string }>("select name from sqlite_schema where type = 'table'");
    const rows = await Promise.all(tables.map(({ name }) => database.all(`select * from ${name}`)));
    return Buffer.byteLength(JSON.stringify(rows.flat().map(Object.values)));
  };
  const before = await storedBytes();
  expect((await (await parent.fork()).settled()).usage.steps).toBe(1000);
  expect((await storedBytes()) - before).toBeLessThan(2048);
});
