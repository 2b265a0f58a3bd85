import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { agent, PerdureError, prompt, tool, workflow } from 'perdure';
import { evaluate, scorer } from 'perdure/evals';
import { currentCall, harness } from 'perdure/harness';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { heldFor } from '../deploys/rig.js';
import { project } from '../support/cli.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

const ADA = { id: 'root', user: 'ada', metadata: { plan: 'pro' } };
const context = ({ tenant, user }) => setImmediate(`${tenant}/${user}`);
const SERVED = 'ada pro root default/ada';
const whom = ({ user, metadata, rootSessionId, context }) => `${user} ${metadata.plan} ${rootSessionId} ${context}`;

const who = (options = {}) => tool({ name: 'who', effect: 'read', execute: (_args, call) => whom(call), ...options });

/** An agent that calls its one tool, and answers with the result. */
function caller(name: string, callee, options = {}) {
  const args = callee.kind === 'tool' ? {} : { input: 'Go' };
  const model = scriptedModel([{ tool: callee.name, args }, ({ results }) => results[0]]);
  return agent({ name, model, tools: [callee], ...options });
}

async function start(definition, options = {}) {
  const runtime = await openRuntime({ agents: [definition], context, ...options });
  return { runtime, session: await runtime.start(definition, 'Hi', ADA) };
}

const settle = async (definition, options = {}) => (await start(definition, options)).session.settled();

async function answer(session, reply) {
  await session.answer((await session.settled()).requests[0].id, reply);
  return session.settled();
}
const approve = (session) => answer(session, { decision: 'approve' });
const lost = () => Promise.reject(new PerdureError('outcome_unknown', 'The line dropped.'));

describe('whom a session serves', () => {
  test('is told to every function of an agent', async () => {
    const seen = {};
    const note = (name: string, value?: unknown) => (call) => {
      seen[name] = whom(call);
      return value;
    };
    const pay = tool({
      name: 'pay',
      approval: (_args, call) => note('approval', false)(call) as boolean,
      execute: (_args, call) => note('execute')(call) ?? lost(),
      reconcile: (_args, call) => ({ done: true, result: note('reconcile', 'Paid')(call) }),
    });
    const hooks = ['beforeModel', 'afterModel', 'beforeTool', 'afterTool'];
    await settle(
      caller('a', pay, {
        tools: [{ kind: 'toolkit', tools: note('toolkit', [pay]) }],
        instructions: note('instructions', 'Help.'),
        hooks: Object.fromEntries(hooks.map((name) => [name, note(name)])),
        guardrails: [{ on: 'input', check: note('guardrail') }],
      }),
    );
    const names = ['approval', 'execute', 'reconcile', 'toolkit', 'instructions', 'guardrail', ...hooks];
    expect(seen).toEqual(Object.fromEntries(names.map((name) => [name, SERVED])));
  });

  test("fills a prompt's variables", async () => {
    const instructions = prompt('greeting', { variables: (call) => ({ whom: whom(call) }) });
    const model = scriptedModel(({ instructions }) => instructions);
    const runtime = await openRuntime({ agents: [agent({ name: 'a', model, instructions })], context });
    await runtime.prompts.save('greeting', '{{ whom }}', { label: 'production' });
    expect((await (await runtime.start('a', 'Hi', ADA)).settled()).output).toBe(SERVED);
  });

  test('is told to a workflow, its steps, and their reconcile and compensate', async () => {
    const seen: string[] = [];
    const flow = workflow({
      name: 'flow',
      async run(ctx) {
        await ctx.step('book', (call) => seen.push(`act ${whom(call)}`) && lost(), {
          reconcile: (call) => ({ done: true, result: seen.push(`reconcile ${whom(call)}`) }),
          compensate: (_result, call) => seen.push(`compensate ${whom(call)}`),
        });
        throw new Error(`${ctx.user} ${ctx.metadata.plan} ${ctx.rootSessionId}`);
      },
    });
    expect((await settle(flow)).error?.message).toBe('ada pro root');
    expect(seen).toEqual(['act', 'reconcile', 'compensate'].map((name) => `${name} ${SERVED}`));
  });

  test('is told to a harness, its steps, and through currentCall() to its tools and sub-agents', async () => {
    const own = harness({
      name: 'own',
      async run(turn) {
        const outcomes = [
          await turn.step('act', whom),
          await turn.step('find', lost, { reconcile: (call) => ({ done: true, result: whom(call) }) }),
          await turn.tool({ name: 'plain', args: {}, run: () => whom(currentCall()) }),
          await turn.tool({ name: 'sub', args: {}, rule: { subAgent: true }, run: () => whom(currentCall()) }),
        ];
        return [whom(turn), ...outcomes.map(({ result }) => result)];
      },
    });
    expect((await settle(own)).output).toEqual(Array(5).fill(SERVED));
  });

  test('is no one, with empty metadata, if the session was started so', async () => {
    const runtime = await openRuntime({ agents: [caller('a', who())] });
    const state = await (await runtime.start('a', 'Hi', { id: 's' })).settled();
    expect(state.output).toBe('undefined undefined s undefined');
    expect(Object.keys(state)).not.toContain('metadata');
  });

  test('cannot be changed by a tool', async () => {
    const meddle = who({ execute: (_args, call) => [Reflect.set(call.metadata, 'plan', 'gold'), call.metadata.plan] });
    expect(await settle(caller('a', meddle))).toMatchObject({ output: '[false,"pro"]', metadata: { plan: 'pro' } });
  });

  test('is the same after a handoff', async () => {
    const model = scriptedModel(({ tools, results, step }) => (step < 2 ? { tool: tools[0] } : results[0]));
    const handoffs = [agent({ name: 'second', model, tools: [who()] })];
    expect((await settle(agent({ name: 'first', model, handoffs }))).output).toBe(SERVED);
  });

  test('is kept by a fork, which is the root of its own children', async () => {
    const { session } = await start(caller('a', caller('child', who())));
    await session.settled();
    const fork = await session.fork({ id: 'fork', at: 1 });
    expect(await fork.settled()).toMatchObject({ output: 'ada pro fork default/ada', user: 'ada' });
  });

  test("is each trial's own user in an evaluation", async () => {
    const { runtime } = await start(caller('a', who()));
    const outputs = [];
    const scorers = [scorer('seen', ({ output }) => outputs.push(output) > 0)];
    await evaluate(runtime, { agent: 'a', dataset: [{ input: 'Hi' }], scorers });
    expect(outputs).toEqual([expect.stringMatching(/^(\S+) undefined \1 default\/\1$/)]);
  });

  test("comes from the command line's flags and an agent file's config", async () => {
    const { perdure } = project({
      'agent.mjs': `import { workflow } from 'perdure';
        export const config = { context: ({ user }) => 'db of ' + user };
        export default workflow({ name: 'a', run: (ctx) => ctx.step('s', (call) => [call.context, call.metadata]) });`,
    });
    const { json } = await perdure('run', 'agent.mjs', 'Hi', '--user', 'ada', '--meta', 'link=a=b', '--json');
    expect(json().output).toEqual(['db of ada', { link: 'a=b' }]);
  });

  test.each([
    [Object.fromEntries(Array.from({ length: 33 }, (_, n) => [n, ''])), '33 keys, over the limit of 32'],
    [{ note: 'é'.repeat(2048) }, 'bytes, over the limit of 4096'],
    [{ count: 1 }, 'metadata'],
  ])('refuses metadata that is too large or not text, and stores nothing', async (metadata, words) => {
    const runtime = await openRuntime({ agents: [caller('a', who())] });
    await expect(runtime.start('a', 'Hi', { metadata })).rejects.toThrow(words);
    expect((await runtime.sessions()).items).toEqual([]);
  });
});

describe('a grandchild', () => {
  const family = () => caller('a', caller('child', caller('grandchild', who({ approval: true }))));

  test('serves the same user after a restart, with the context of its new worker', async () => {
    const db = sqliteDb();
    const { runtime, session } = await start(family(), { db });
    await session.settled();
    await runtime.close();
    const next = await openRuntime({ db, agents: [family()], context: ({ user }) => `new/${user}` });
    expect((await approve(next.session('root'))).output).toBe('ada pro root new/ada');
  });

  test('that 0.1.0 stored learns its user and its root from the root', async () => {
    const runtime = await openRuntime({ db: sqliteDb(), agents: [family()], context });
    const session = await runtime.start('a', 'Hi', { id: 'root', user: 'ada' });
    await session.settled();
    await runtime.core.store.database.transaction((sql) =>
      sql.all('update perdure.sessions set settings = ? where depth > 0', ['{"inherited":{},"own":{}}']),
    );
    expect((await approve(session)).output).toBe('ada undefined root default/ada');
  });
});

describe("the runtime's context", () => {
  test('is never in the store', async () => {
    const db = sqliteDb();
    const uses = who({ approval: true, execute: (_args, call) => call.context.password.length });
    const { runtime, session } = await start(caller('a', caller('child', uses)), {
      db,
      context: () => ({ password: 'open-sesame' }),
    });
    expect((await approve(session)).output).toBe('11');
    await runtime.close();
    const bytes = readdirSync(dirname(db)).map((name) => readFileSync(join(dirname(db), name), 'latin1'));
    expect(bytes.join()).toContain('"plan":"pro"');
    expect(bytes.join()).not.toContain('open-sesame');
  });

  test('fails a new turn if it throws, and a retry carries the turn on', async () => {
    let down = true;
    const { session } = await start(caller('a', who()), {
      context: (call) => (down ? Promise.reject(new Error('No database.')) : context(call)),
    });
    expect(await session.settled()).toMatchObject({
      status: 'failed',
      error: { message: `The runtime's "context" failed: No database.` },
    });
    down = false;
    await session.retry();
    expect((await session.settled()).output).toBe(SERVED);
  });

  test('holds a woken turn if it throws, so that an approved call is not lost', async () => {
    let down = false;
    const { session } = await start(caller('a', who({ approval: true })), {
      context: (call) => (down ? Promise.reject(new Error('No database.')) : context(call)),
    });
    const [request] = (await session.settled()).requests;
    down = true;
    await session.answer(request.id, { decision: 'approve' });
    expect((await heldFor(session, 'unavailable')).held.message).toContain('No database.');
    down = false;
    expect((await session.settled()).output).toBe(SERVED);
  });

  test('is made for the replays of check, which reports it if it throws', async () => {
    const own = harness({
      name: 'own',
      strictReplay: true,
      async run(turn) {
        await turn.step(`book in ${turn.context}`, () => 1);
        return turn.ask('go', { kind: 'question', args: null, message: 'Go on?' });
      },
    });
    const db = sqliteDb();
    const { runtime, session } = await start(own, { db });
    await session.settled();
    expect(await runtime.check()).toEqual({ ok: true, checked: 1, problems: [] });
    const down = await openRuntime({
      db,
      agents: [own],
      worker: false,
      context: () => Promise.reject(new Error('No database.')),
    });
    expect((await down.check()).problems).toMatchObject([{ message: expect.stringContaining('No database.') }]);
  });

  test('keeps a cancelled turn from skipping its undo while it throws', async () => {
    let down = false;
    const undone: string[] = [];
    const flow = workflow({
      name: 'flow',
      async run(ctx) {
        await ctx.step('book', () => 1, { compensate: (_result, call) => undone.push(whom(call)) });
        await ctx.ask('go', 'Go on?');
      },
    });
    const { session } = await start(flow, {
      context: (call) => (down ? Promise.reject(new Error('No database.')) : context(call)),
    });
    await session.settled();
    down = true;
    await session.cancel();
    expect((await session.settled()).held?.message).toContain('No database.');
    down = false;
    expect((await answer(session, { decision: 'retry' })).status).toBe('cancelled');
    expect(undone).toEqual([SERVED]);
  });
});

describe('a tool that the page runs', () => {
  const locate = (options = {}) => tool({ name: 'locate', client: true, ...options });

  test.each([
    [{ value: { city: 'Oslo' } }, '{"city":"Oslo"}'],
    [{ value: null }, 'null'],
    [{ value: null, reason: 'No signal.' }, 'Error: No signal.'],
  ])('gives the model the reply %j', async (reply, output) => {
    const { session } = await start(caller('a', locate()));
    expect((await answer(session, { decision: 'reply', ...reply })).output).toBe(output);
  });

  test('is approved and then asked for once, with its arguments, whatever crashes', async () => {
    const input = { type: 'object', properties: { meters: { type: 'number' } } };
    const model = scriptedModel([{ tool: 'locate', args: { meters: 5 } }, ({ results }) => results[0]]);
    const crashes = await crashAtEveryCommit(() => ({
      agent: agent({ name: 'a', model, tools: [locate({ input, approval: true })] }),
      input: 'Hi',
      answer: ({ client }) =>
        client ? { decision: 'reply', value: 'Oslo' } : { decision: 'approve', args: { meters: 50 } },
      check({ state, events }) {
        expect(state.output).toBe('Oslo');
        expect(events.filter(({ type }) => type === 'request.opened').map(({ data }) => data)).toMatchObject([
          { kind: 'approval' },
          { kind: 'question', client: true, tool: 'locate', args: { meters: 50 } },
        ]);
      },
    }));
    expect(crashes.length).toBeGreaterThan(6);
  });

  test('takes no execute', () => {
    expect(() => locate({ execute() {} })).toThrow('the page runs it, so it takes no "execute"');
  });
});

describe("an approval is the user's to give", () => {
  const mine = () => who({ effect: 'unsafe', approval: true, approver: 'user' });
  const approvers = ({ requests }) => requests.map(({ approver = 'operator' }) => approver);
  const asking = (rule) =>
    harness({ name: 'a', tools: { who: rule }, run: (turn) => turn.tool({ name: 'who', args: {}, run: () => 1 }) });

  test.each([
    ["if the tool's own rule asks", 'user', caller('a', mine())],
    ['in a child too', 'user', caller('a', caller('child', mine()))],
    ["if a harness's rule says so", 'user', asking({ approval: true, approver: 'user' })],
    [
      'if a workflow says so',
      'user',
      workflow({ name: 'a', run: (ctx) => ctx.approve('pay', 1, { approver: 'user' }) }),
    ],
    ['not by default', 'operator', caller('a', who({ approval: true }))],
    ['not if a policy asks', 'operator', caller('a', mine(), { policy: { ask: ['who'] } })],
    [
      'not if a guardrail asks',
      'operator',
      caller('a', mine(), { guardrails: [{ on: 'arguments', check: () => ({ ask: 'Odd.' }) }] }),
    ],
  ])('%s', async (_when, approver, definition) => {
    expect(approvers(await settle(definition))).toEqual([approver]);
  });

  test('not in a fork that asks about effects', async () => {
    const { session } = await start(caller('a', mine()));
    await session.settled();
    expect(approvers(await (await session.fork({ at: 1 })).settled())).toEqual(['operator']);
  });

  test('if the harness asks by itself about a tool that such a rule names, and about no other', async () => {
    const rule = { approval: true, approver: 'user' } as const;
    const own = harness({
      name: 'a',
      tools: { pay: rule, '*': rule },
      run: (turn) =>
        Promise.all(
          ['pay', 'other'].map((tool) => turn.ask(tool, { kind: 'approval', tool, args: null, message: '' })),
        ),
    });
    expect(approvers(await settle(own))).toEqual(['user', 'operator']);
  });

  test('only if something asks for it', () => {
    expect(() => who({ approver: 'user' })).toThrow('"approver" needs "approval"');
    expect(() => asking({ approver: 'user' })).toThrow('"approver" needs "approval"');
  });
});

test('an approval function keeps the default of its second parameter', async () => {
  const { requests } = await settle(caller('a', who({ approval: (_args, limit = 100) => 500 > limit })));
  expect(requests).toMatchObject([{ kind: 'approval' }]);
});
