import { agent, type Policy, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { outOfScope } from '../../src/tool/scope.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { calling, run, spy } from './rig.js';

const FORBIDDEN = expect.stringContaining('A policy forbids this call');

describe('least privilege', () => {
  const tools = () => ['crm_read', 'crm_delete', 'pay', 'mail'].map((name) => spy(name));
  const listing = ({ tools: names }: { tools: string[] }) => names.join();
  const policies: Record<string, Policy> = {
    crm: { allow: ['crm_*'], deny: ['*_delete'] },
    cashier: { allow: ['pay'] },
  };

  test('an agent sees what one of its roles, its own policy and the runtime all permit', async () => {
    const both = { tools: tools(), roles: ['crm', 'cashier'] };
    expect((await run(listing, both, { policies })).state.output).toBe('crm_read,pay');
    expect((await run(listing, { ...both, policy: { deny: ['pay'] } }, { policies })).state.output).toBe('crm_read');
    expect((await run(listing, both, { policies, policy: { allow: ['pay', 'mail'] } })).state.output).toBe('pay');
  });

  test('a hidden tool does not run when it is called anyway', async () => {
    const pay = spy('pay');
    const { state } = await run(calling(['pay']), { tools: [pay], policy: { deny: ['*'] } });
    expect(state.output).toContain('There is no tool "pay"');
    expect(pay.runs).toEqual([]);
  });

  test('an unknown role fails the turn before any call', async () => {
    const { state, prompts } = await run(listing, { roles: ['casher'] }, { policies });
    expect(state).toMatchObject({ status: 'failed', error: { message: expect.stringContaining('"cashier"') } });
    expect(prompts).toEqual([]);
  });

  test("a grandchild cannot exceed its ancestor's policy", async () => {
    const leaf = agent({ name: 'leaf', model: scriptedModel(listing), tools: tools(), policy: { allow: ['*'] } });
    const middle = workflow({ name: 'middle', uses: [leaf], run: (ctx) => ctx.run('leaf', leaf, 'Go') });
    const { state } = await run(calling(['middle', { input: 'Go' }]), { tools: [middle], policy: { deny: ['crm_*'] } });
    expect(state.output).toBe('pay,mail');
  });

  test("the runtime's policy and guardrails bind any harness that calls the gate", async () => {
    const all = new Map(tools().map((each) => [each.name, each]));
    const runtime = await openRuntime({
      policy: { deny: ['pay'] },
      guardrails: [
        { on: 'result', pattern: 'ok', replace: 'fine' },
        { on: ['arguments', 'result'], check: () => ({ ask: 'Sure?' }) },
      ],
      agents: [
        {
          kind: 'own',
          name: 'own',
          harness: ({ callTool }) => ({
            name: 'own',
            async run(turn) {
              const call = (name: string) => callTool(turn, { key: name, name, args: {}, tools: all });
              const [paid, mailed] = [await call('pay'), await call('mail')];
              return {
                status: 'completed',
                stopReason: 'final_answer',
                output: `${paid.error?.code} ${mailed.result}`,
              };
            },
          }),
        },
      ],
    });
    const session = await runtime.start('own', 'Go');
    for (const args of [{}, { result: 'fine' }]) {
      const { requests } = await session.settled();
      expect(requests.map((request) => request.args)).toEqual([args]);
      await session.answer(requests[0]?.id ?? '', { decision: 'approve' });
    }
    expect((await session.settled()).output).toBe('forbidden fine');
    expect(all.get('mail')?.runs).toHaveLength(1);
  });
});

describe('a scope', () => {
  const policy: Policy = { ask: ['refund'], scopes: [{ argument: 'customer', equals: { bound: 'customer' } }] };
  const input = { type: 'object', properties: { customer: {} } };

  test('holds calls and edits to the value that was bound at the start', async () => {
    const [find, refund] = [spy('find', { input }), spy('refund', { input })];
    const { answer } = await run(
      calling(['find', { customer: 'c2' }], ['find', {}], ['find', { customer: 'c1' }], ['refund', { customer: 'c1' }]),
      { tools: [find, refund], policy },
      { start: { bind: { customer: 'c1' } } },
    );
    expect((await answer({ decision: 'approve', args: { customer: 'c2' } })).output).toEqual(FORBIDDEN);
    expect([find.runs, refund.runs]).toEqual([[{ customer: 'c1' }], []]);
  });

  test('refuses if nothing was bound', async () => {
    const { state } = await run(calling(['find', {}]), { tools: [spy('find', { input })], policy });
    expect(state.output).toContain('not bound');
  });

  test.each([
    [
      'docs',
      ['docs', 'docs/a', './docs//b/../c', ['docs/a', 'docs/b']],
      ['docs/..', 'docs2', '/docs', 'docs/..\\x', 'docs\\x', ['docs/a', 'x'], [], 7],
    ],
    ['/srv/a/', ['/srv/a', '/srv/b/../a/x'], ['/srv/ab', '/srv/a/../../etc', 'srv/a', '/srv/a/x\0']],
    ['.', ['a', '..a', '.'], ['..', 'a/../../b', '/etc', '~/x', 'C:\\x', '']],
    ['..', ['../a'], ['../../a']],
  ])('under %s admits only paths inside', (under, inside, outside) => {
    const admits = (path: unknown) => !outOfScope({ argument: 'file.path', under }, spy('t'), { file: { path } }, {});
    expect([...inside, ...outside].filter(admits)).toEqual(inside);
  });
});

describe('taint', () => {
  const policy: Policy = { whenTainted: 'ask' };
  const web = () => spy('web', { effect: 'read', untrusted: true, outward: true });
  const ASKS = [{ tool: 'mail', message: expect.stringContaining('untrusted') }];

  test('starts with an untrusted result, and holds back only outward calls', async () => {
    const [mail, look] = [spy('mail'), spy('look', { effect: 'read' })];
    const { state } = await run(calling(['mail'], ['web'], ['look'], ['mail']), { tools: [web(), mail, look], policy });
    expect(state.requests).toMatchObject(ASKS);
    expect([mail.runs.length, look.runs.length]).toEqual([1, 1]);
  });

  test('outlasts the turn and a restart, and follows a fork', async () => {
    const [db, script] = [sqliteDb(), [{ tool: 'web' }, 'Read.', { tool: 'mail' }, 'Done.']];
    const options = { tools: [web(), spy('mail')], policy };
    const { runtime, session } = await run(script, options, { db });
    await runtime.close();
    const next = await openRuntime({ db, agents: [agent({ name: 'main', model: scriptedModel(script), ...options })] });
    const fork = await next.session(session.id).fork({ input: 'Mail it', effects: 'live' });
    expect((await fork.settled()).requests).toMatchObject(ASKS);
  });

  test('counts a call that runs beside', async () => {
    const { state } = await run([{ calls: [{ tool: 'mail' }, { tool: 'web' }] }], {
      tools: [web(), spy('mail')],
      policy,
    });
    expect(state.requests).toMatchObject(ASKS);
  });

  test("comes with a child's result, and goes down to the next child", async () => {
    const reader = agent({ name: 'reader', model: scriptedModel(calling(['web'])), tools: [web()] });
    const sender = agent({ name: 'sender', model: scriptedModel(calling(['mail'])), tools: [spy('mail')] });
    const script = calling(['reader', { input: 'Read' }], ['sender', { input: 'Send' }]);
    expect((await run(script, { tools: [reader, sender], policy })).state.requests).toMatchObject(ASKS);
  });

  test('can refuse outright', async () => {
    const { state } = await run(calling(['web'], ['web']), { tools: [web()], policy: { whenTainted: 'deny' } });
    expect(state.output).toEqual(FORBIDDEN);
  });
});
