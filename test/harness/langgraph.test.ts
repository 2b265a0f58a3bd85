import { AIMessage } from '@langchain/core/messages';
import { FakeLLM } from '@langchain/core/utils/testing';
import {
  Annotation,
  Command,
  END,
  entrypoint,
  interrupt,
  MessagesAnnotation,
  START,
  StateGraph,
  task,
} from '@langchain/langgraph';
import { createAgent, humanInTheLoopMiddleware, ToolMessage, tool } from 'langchain';
import { fromLangChain } from 'perdure/langchain';
import { fromLangGraph } from 'perdure/langgraph';
import { crashAtEveryCommit } from 'perdure/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { said, scripted } from './scripted.js';
import { chatModel, order, shops } from './shops.mjs';

const Notes = Annotation.Root({ notes: Annotation<string[]>({ reducer: (a, b) => [...a, ...b], default: () => [] }) });

/** A graph that runs these nodes one after another. */
function chain(nodes: Record<string, unknown>, compile = {}, state = Notes) {
  const names = Object.keys(nodes);
  const graph = new StateGraph(state).addSequence(Object.entries(nodes));
  return graph.addEdge(START, names[0]).addEdge(names.at(-1), END).compile(compile);
}

async function start(definition, input: unknown = { notes: [] }, options = {}) {
  return (await openRuntime({ agents: [definition] })).start(definition.name, input, options);
}

async function answerNext(session, answer) {
  const { status, requests } = await session.settled();
  expect(status).toBe('waiting');
  await session.answer(requests[0].id, answer);
  return requests[0];
}

/** Loses the worker while the node `mail`, in a subgraph, is running for the first time. */
async function cutInMail(options = {}) {
  const db = sqliteDb();
  const running = latch();
  const runs: string[] = [];
  const note = (name) => () => {
    runs.push(name);
    if (name !== 'mail' || runs.length > 2) return { notes: [name] };
    running.open();
    return new Promise(() => {});
  };
  const graph = chain({ inner: chain({ draft: note('draft'), mail: note('mail') }), file: note('file') });
  const agents = [fromLangGraph(graph, { name: 'g', ...options })];
  const first = await openRuntime({ db, agents });
  const { id } = await first.start('g', { notes: [] });
  await running.opened;
  await first.close({ graceSeconds: 0 });
  return { runs, session: await (await openRuntime({ db, agents })).session(id) };
}

test.each([
  [{ decision: 'retry' }, ['draft', 'mail', 'mail', 'file'], { output: { notes: ['draft', 'mail', 'file'] } }],
  [
    { decision: 'done', result: { notes: ['sent'] } },
    ['draft', 'mail', 'file'],
    { output: { notes: ['draft', 'sent', 'file'] } },
  ],
  [{ decision: 'failed' }, ['draft', 'mail'], { status: 'failed' }],
])('a cut node is in doubt, and a person settles it: %j', async (answer, expectedRuns, ending) => {
  const stderr = vi.spyOn(console, 'error');
  onTestFinished(() => stderr.mockRestore());
  const { runs, session } = await cutInMail();
  expect(await answerNext(session, answer)).toMatchObject({ kind: 'in_doubt', tool: 'inner/mail' });
  expect(await session.settled()).toMatchObject(ending);
  expect(runs).toEqual(expectedRuns);
  expect(stderr).not.toHaveBeenCalled();
});

test('a cut task that a person marks as done returns their result', async () => {
  const db = sqliteDb();
  const running = latch();
  const mail = task('mail', () => new Promise(() => running.open()));
  const flow = entrypoint('flow', async () => `Mail ${await mail()}.`);
  const agents = [fromLangGraph(flow, { name: 'g' })];
  const first = await openRuntime({ db, agents });
  const { id } = await first.start('g', 'Go.');
  await running.opened;
  await first.close({ graceSeconds: 0 });
  const session = await (await openRuntime({ db, agents })).session(id);
  expect(await answerNext(session, { decision: 'retry' })).toMatchObject({ tool: 'flow' });
  expect(await answerNext(session, { decision: 'done', result: 'sent' })).toMatchObject({ tool: 'flow/mail' });
  expect((await session.settled()).output).toBe('Mail sent.');
});

test('a cut node that is repeatable runs again unasked', async () => {
  const { runs, session } = await cutInMail({ repeatable: ['mail'] });
  expect((await session.settled()).output).toEqual({ notes: ['draft', 'mail', 'file'] });
  expect(runs).toEqual(['draft', 'mail', 'mail', 'file']);
});

test("interrupts become questions, and the node's finished model call is not made again", async () => {
  const provider = await scripted(['A draft.']);
  const model = chatModel(provider.url);
  const review = async () => ({
    notes: [(await model.invoke('Write.')).text, interrupt('Good?'), interrupt({ sure: true })],
  });
  const session = await start(fromLangGraph(chain({ inner: chain({ review }) }), { name: 'g' }));
  expect(await answerNext(session, { decision: 'reply', value: 'yes' })).toMatchObject({
    kind: 'question',
    message: 'Good?',
  });
  expect(await answerNext(session, { decision: 'reply', value: false })).toMatchObject({ args: { sure: true } });
  expect((await session.settled()).output).toEqual({ notes: ['A draft.', 'yes', false] });
  expect(provider.requests).toHaveLength(1);
});

test.each([
  ['approve', { status: 'completed', output: { notes: ['a', 'b'] } }],
  ['deny', { status: 'cancelled' }],
])('a breakpoint becomes an approval: %s', async (decision, ending) => {
  const graph = chain({ a: () => ({ notes: ['a'] }), b: () => ({ notes: ['b'] }) }, { interruptBefore: ['b'] });
  const session = await start(fromLangGraph(graph, { name: 'g' }));
  expect(await answerNext(session, { decision })).toMatchObject({ kind: 'approval', tool: 'b' });
  expect(await session.settled()).toMatchObject(ending);
});

test('wherever a crash falls, no node runs twice unasked and no breakpoint is passed', async () => {
  await crashAtEveryCommit(() => {
    const runs: string[] = [];
    const asked: string[] = [];
    const note = (name) => () => ({ notes: [runs.push(name) && name] });
    const graph = chain(
      { a: note('a'), ask: () => ({ notes: [interrupt('Go?')] }), b: note('b') },
      { interruptBefore: ['b'] },
    );
    return {
      agent: fromLangGraph(graph, { name: 'g', repeatable: ['ask'] }),
      input: { notes: [] },
      answer({ kind, tool }) {
        if (kind === 'in_doubt')
          return runs.includes(tool) ? { decision: 'done', result: { notes: [tool] } } : { decision: 'retry' };
        asked.push(`${kind} after ${runs}`);
        return kind === 'question' ? { decision: 'reply', value: 'yes' } : { decision: 'approve' };
      },
      check({ state }) {
        expect(state.output).toEqual({ notes: ['a', 'yes', 'b'] });
        expect(runs).toEqual(['a', 'b']);
        expect(asked).toEqual(['question after a', 'approval after a']);
      },
    };
  });
});

test('a node that waits at a gate is not in doubt, and its running sibling finishes first', async () => {
  const slow = latch();
  let slowRuns = 0;
  const pay = tool(() => 'paid', { name: 'pay', schema: order });
  const graph = new StateGraph(Notes)
    .addNode('buy', async () => ({ notes: [await pay.invoke({ item: 'lamp' })] }))
    .addNode('slow', async () => ({ notes: [`slow ${++slowRuns}`, await slow.opened] }))
    .addEdge(START, 'buy')
    .addEdge(START, 'slow')
    .compile();
  const session = await start(fromLangGraph(graph, { name: 'g', tools: { pay: { approval: true } } }));
  for await (const { type } of session.events({ follow: true })) if (type === 'request.opened') break;
  // Long enough for the session to park, if the sibling did not hold it.
  setTimeout(slow.open, 150, 'done');
  await answerNext(session, { decision: 'approve' });
  expect((await session.settled()).output).toEqual({ notes: ['paid', 'slow 1', 'done'] });
});

test("a tool may interrupt or return a command, and createAgent's own review becomes a question", async () => {
  const calls = [
    { tool: 'ask', args: {} },
    { tool: 'note', args: {} },
  ];
  const provider = await scripted([{ calls }, 'Done.']);
  let notes = 0;
  const ask = tool(() => `colour ${interrupt('Colour?')}`, { name: 'ask', schema: z.object({}) });
  const note = tool(
    (_, { toolCall }) =>
      new Command({
        update: { messages: [new ToolMessage({ content: `noted ${++notes}`, tool_call_id: toolCall.id })] },
      }),
    { name: 'note', schema: z.object({}) },
  );
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { note: true } })];
  const agent = createAgent({ model: chatModel(provider.url), tools: [ask, note], middleware });
  const session = await start(fromLangChain(agent, { name: 'a' }), 'Go.');
  await answerNext(session, { decision: 'reply', value: { decisions: [{ type: 'approve' }] } });
  await answerNext(session, { decision: 'reply', value: 'red' });
  expect(await session.settled()).toMatchObject({ output: 'Done.' });
  expect(said(provider.requests[1])).toMatch(/colour red/);
  expect(said(provider.requests[1])).toMatch(/noted 1/);
  expect(notes).toBe(1);
});

test('the calls that a cancelled turn left open are closed before the next', async () => {
  const provider = await scripted([{ calls: [{ tool: 'ship', args: { item: 'lamp' } }] }, 'Fine.']);
  const session = await start(
    shops.langgraph(provider.url, () => {}, { name: 's', tools: { ship: { approval: true } } }),
    'Go.',
  );
  await session.settled();
  await session.send('Never mind.', { mode: 'interrupt' });
  expect((await session.settled()).output).toBe('Fine.');
  expect(provider.requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user']);
});

test.each(['langgraph', 'createAgent'])('%s: a late turn takes no more room than an early one', async (framework) => {
  const provider = await scripted(({ index }) =>
    index % 2 ? `Sold ${index}. ${'x'.repeat(2000)}` : { calls: [{ tool: 'ship', args: { item: 'lamp' } }] },
  );
  const session = await start(
    shops[framework](provider.url, () => 'ok', { name: 's' }),
    'Go.',
  );
  const sizes: number[] = [];
  for (let turn = 0; turn < 10; turn++) {
    expect((await session.settled()).status).toBe('completed');
    sizes.push(JSON.stringify(await eventsOf(session)).length);
    if (turn < 9) await session.send('Again.');
  }
  expect(sizes[9] - sizes[8]).toBeLessThan((sizes[2] - sizes[1]) * 1.1);
});

test('a model that cannot pass the gate is refused, and outside a session models are left alone', async () => {
  const graph = chain(
    { a: async () => ({ messages: [new AIMessage(await new FakeLLM({}).invoke('Hi'))] }) },
    {},
    MessagesAnnotation,
  );
  const session = await start(fromLangGraph(graph, { name: 'g' }), 'Go.');
  expect((await session.settled()).error?.message).toContain('Use a chat model');

  const provider = await scripted([{ text: ['a', 'b'] }]);
  const pieces: string[] = [];
  for await (const { text } of await chatModel(provider.url).stream('Hi')) if (text) pieces.push(text);
  expect(pieces).toEqual(['a', 'b']);
});

test('a graph that is not compiled is refused', () => {
  expect(() => fromLangGraph(new StateGraph(Notes), { name: 'g' })).toThrow('.compile()');
});

test.for([
  ['a new id each time gets a warning', () => crypto.randomUUID(), 1],
  ['the same ids gets none', (index) => String(index), 0],
])('a node that runs again and calls a tool with %s', async ([, idOf, warnings]) => {
  const name = `reserve_${warnings}`;
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const [reserve, pay] = [name, 'pay'].map((name) => tool(() => 'ok', { name, schema: order }));
  async function book() {
    await Promise.all([0, 1].map((index) => reserve.invoke({ item: idOf(index) })));
    await pay.invoke({ item: 'first' });
    await pay.invoke({ item: 'second' });
  }
  const session = await start(
    fromLangGraph(chain({ book }), { name: 'g', otherTools: ['pay'], tools: { pay: { approval: true } } }),
  );
  await answerNext(session, { decision: 'approve' });
  await answerNext(session, { decision: 'approve' });
  await session.settled();
  expect(warn.mock.calls.filter(([message]) => /was called again/.test(message))).toHaveLength(warnings);
});

test('tools given as otherTools are refused, since it takes their names', () => {
  const otherTools = [tool(() => 'ok', { name: 'pay', schema: order })];
  expect(() => fromLangGraph(chain({ a() {} }), { name: 'g', otherTools })).toThrow(
    /"otherTools" must be a list of the tools' names/,
  );
});

test('tools beside a response format are as strict as ChatOpenAI makes them without a stream', async () => {
  const provider = await scripted(['{"item":"lamp"}']);
  const model = chatModel(provider.url);
  const response_format = { type: 'json_schema', json_schema: { name: 'order', schema: z.toJSONSchema(order) } };
  const options = { response_format, tools: [tool(() => 'ok', { name: 'pay', schema: order })] };
  const ask = async () => void (await model.invoke('Hi.', options));
  await (await start(fromLangGraph(chain({ ask }), { name: 'g' }))).settled();
  expect(provider.requests[0].body.tools).toEqual(JSON.parse(JSON.stringify(model.invocationParams(options).tools)));
});
