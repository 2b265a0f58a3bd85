import { planner, prompt, tool, workflow } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { describe, expect, test } from 'vitest';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore } from '../support/stores.js';

const step = (id: string, ...dependsOn: string[]) => ({ id, task: `Do ${id}`, dependsOn });
const plan = (...steps: object[]) => JSON.stringify({ steps });
const stepOf = (input: string) => /^Do (\w+)/.exec(input)?.[1] ?? '';
const doer = () => scriptedModel(({ input }) => `${stepOf(input)} done`);

async function start(options, planning, execution = doer(), db?: string) {
  const runtime = await openRuntime({
    db,
    agents: [planner({ name: 'p', ...options })],
    models: { planning, execution },
  });
  return runtime.start('p', 'Reach the goal');
}

onEachStore('a planner', (newDb) => {
  test('runs independent steps at once, and gives a step the results that it depends on', async () => {
    const both = latch();
    let started = 0;
    const execution = scriptedModel(async ({ input }) => {
      if (stepOf(input) === 'c') return input;
      if (++started === 2) both.open();
      await both.opened;
      return `${stepOf(input)} done`;
    });
    const planning = scriptedModel([plan(step('c', 'a', 'b'), step('a'), step('b'))]);
    const session = await start({}, planning, execution, await newDb());
    const { output, usage } = await session.settled();
    for (const part of ['a done', 'b done', 'Reach the goal']) expect(output).toContain(part);
    expect(usage.steps).toBe(4);
    expect(await eventsOf(session, 'plan.completed')).toHaveLength(1);
  });

  test('plans again after a surprise, and keeps finished work', async () => {
    const ran: string[] = [];
    const execution = scriptedModel(({ input }) => {
      ran.push(stepOf(input));
      return stepOf(input) === 'b' ? { tool: 'report_surprise', args: { finding: 'The shop is shut.' } } : input;
    });
    const planning = scriptedModel(({ input }) =>
      input.includes('The shop is shut.')
        ? plan(step('a'), step('d', 'a'))
        : plan(step('a'), step('b', 'a'), step('c', 'b')),
    );
    const state = await (await start({}, planning, execution, await newDb())).settled();
    expect(ran).toEqual(['a', 'b', 'd']);
    expect(state.output).toContain('Result of "a"');
  });

  test("refuses a person's faulty edit with the cause, and runs a sound one", async () => {
    const session = await start({ approval: true }, scriptedModel([plan(step('a'))]), doer(), await newDb());
    const [first] = (await session.settled()).requests;
    await session.answer(first.id, { decision: 'approve', args: { steps: [step('x', 'x')] } });
    const [second] = (await session.settled()).requests;
    expect(second.message).toContain('cycle: x -> x');
    await session.answer(second.id, { decision: 'approve', args: { steps: [step('x'), step('y')] } });
    expect((await session.settled()).output).toEqual({ x: 'x done', y: 'y done' });
  });
});

describe('a planner', () => {
  const faults = [
    [plan(step('z'), step('a', 'b'), step('b', 'a')), 'cycle: a -> b -> a'],
    [plan(step('a', 'nope')), 'no step "nope"'],
    [plan({ ...step('a'), executor: 'generl' }), 'Did you mean "general"'],
    [plan(step('a'), step('a')), 'Two steps have the id "a"'],
    [plan(), 'no steps'],
  ];

  test.each(faults)('sends back %s, and runs the repair', async (faulty, cause) => {
    const planning = scriptedModel(({ input }) => (input.includes(cause) ? plan(step('ok')) : faulty));
    expect((await (await start({}, planning)).settled()).output).toBe('ok done');
  });

  test('fails with the cause when the last repair is still cyclic, having run nothing', async () => {
    const [planning, execution] = [scriptedModel([faults[0][0]]), doer()];
    const { error } = await (await start({ repairs: 1 }, planning, execution)).settled();
    expect(error).toMatchObject({ code: 'invalid_plan', message: expect.stringContaining('a -> b -> a') });
    expect([planning.calls, execution.calls]).toEqual([2, 0]);
  });

  test('gives up after its re-plans, and names the failure', async () => {
    const broken = workflow({ name: 'broken', run: () => Promise.reject(new Error('No disk.')) });
    const planning = scriptedModel([plan(step('a'))]);
    const { error } = await (await start({ execution: false, executors: [broken], replans: 1 }, planning)).settled();
    expect(error).toMatchObject({ code: 'plan_failed', message: expect.stringContaining('No disk.') });
    expect(planning.calls).toBe(2);
  });

  test('runs nothing of a plan that is denied', async () => {
    const execution = doer();
    const session = await start({ approval: true }, scriptedModel([plan(step('a'))]), execution);
    await session.answer((await session.settled()).requests[0].id, { decision: 'deny', reason: 'Too dear.' });
    expect(await session.settled()).toMatchObject({ status: 'cancelled', error: { code: 'denied' } });
    expect(execution.calls).toBe(0);
  });

  test('has each effect once, with a crash at any commit', async () => {
    await crashAtEveryCommit(() => {
      const done = new Map<string, string>();
      const effects: string[] = [];
      const act = tool<{ id: string }>({
        name: 'act',
        input: { type: 'object' },
        returnDirect: true,
        execute: ({ id }, { idempotencyKey }) => done.set(idempotencyKey, id) && effects.push(id) && id,
        reconcile: ({ id }, { idempotencyKey }) =>
          done.has(idempotencyKey) ? { done: true, result: id } : { done: false },
      });
      const model = scriptedModel(({ input }) => ({ tool: 'act', args: { id: stepOf(input) } }));
      const planning = { model: scriptedModel([plan(step('a'), step('b'), step('c', 'a', 'b'))]) };
      return {
        agent: planner({ name: 'p', planning, execution: { model, tools: [act] } }),
        input: 'Go',
        check: ({ state }) => expect([state.output, effects.sort()]).toEqual(['c', ['a', 'b', 'c']]),
      };
    });
  });
});

test.each([
  ['a prompt as instructions', { execution: { instructions: prompt('steps') } }, '"instructions" must be text'],
  ['a name as a tool', { execution: { tools: ['stock'] } }, 'is not a tool'],
  ['a function as approval', { approval: () => false }, 'true or false'],
  ['a second "general"', { executors: [workflow({ name: 'general', run: () => 1 })] }, 'two executors'],
])('a planner with %s is refused', (_name, options, words) => {
  expect(() => planner({ name: 'p', ...options } as never)).toThrow(words);
});
