import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { AIMessage, HumanMessage, ToolMessage } from '@langchain/core/messages';
import { StringOutputParser } from '@langchain/core/output_parsers';
import { ChatPromptTemplate } from '@langchain/core/prompts';
import {
  Annotation,
  Command,
  END,
  entrypoint,
  getPreviousState,
  InMemoryStore,
  interrupt,
  MessagesAnnotation,
  MessagesValue,
  ReducedValue,
  Send,
  START,
  StateGraph,
  StateSchema,
  task,
  UntrackedValue,
} from '@langchain/langgraph';
import { createReactAgent, ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { InMemoryCache } from '@langchain/langgraph-checkpoint';
import { tool } from 'langchain';
import { fromLangGraph } from 'perdure/langgraph';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { said, scripted } from '../harness/scripted.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { askToShip, calls, chat, onOneThread, order, PNG, recording, replying, strictly, TOO_LONG } from './lang.js';
import { catcher } from './lang-catcher.mjs';
import { FAILED, sideBySide } from './rig.js';

const append = (a, b) => [...a, ...b];
const Notes = Annotation.Root({ notes: Annotation({ reducer: append, default: () => [] }) });
const AT_ONCE = { initialInterval: 1, jitter: false, logWarning: false };

/** Compares the graph that `make` builds. The tool `ship` needs approval. */
function compare({ replies = [], options, reply, toInput, output, ...rest }) {
  return sideBySide({
    script: strictly(replies),
    inputs: [{ notes: [] }],
    bare: onOneThread({ config: options?.config, reply, toInput, output }),
    adapt: (made) => fromLangGraph(made, { name: 'agent', tools: askToShip, output, ...options }),
    answer: replying(reply),
    ...rest,
  });
}

/** A graph that runs these nodes one after another. A node may be a list of its body and its options. */
function chain(nodes, { state = Notes, ...compile } = {}) {
  const steps = Object.entries(nodes).map(([name, node]) => [name, ...[node].flat()]);
  return new StateGraph(state).addSequence(steps).addEdge(START, steps[0][0]).compile(compile);
}

const shipping = (act) => async () => ({ notes: [await recording(act, 'ship').invoke({ item: 'lamp' })] });
const noting = (act, note) => () => {
  act(note);
  return { notes: [note] };
};

function toolLoop(model, tools, state = MessagesAnnotation) {
  return new StateGraph(state)
    .addNode('agent', async ({ messages }) => ({ messages: [await model.bindTools(tools).invoke(messages)] }))
    .addNode('tools', new ToolNode(tools))
    .addEdge(START, 'agent')
    .addConditionalEdges('agent', toolsCondition)
    .addEdge('tools', 'agent')
    .compile();
}

async function start(graph, input, options = {}) {
  const runtime = await openRuntime({ agents: [fromLangGraph(graph, { name: 'agent', ...options })] });
  return runtime.start('agent', input);
}

describe('state', () => {
  test('schemas, reducers, defaults and private fields hold across waits and turns', async () => {
    const notes = new ReducedValue(
      z.array(z.string()).default(() => []),
      { reducer: append },
    );
    const state = new StateSchema({ item: z.string(), notes, tries: z.number().default(0), tags: z.custom() });
    const { outputs } = await compare({
      make: ({ act }) =>
        chain(
          {
            tag: ({ item, tries }) => ({ tags: new Map([[item, tries]]), tries: tries + 1 }),
            ship: shipping(act),
            file: ({ tags }) => ({ notes: [`${[...tags]}`] }),
          },
          { state: { state, input: z.object({ item: z.string() }), output: new StateSchema({ notes }) } },
        ),
      inputs: [{ item: 'lamp' }, { item: 'rug' }],
      waits: 2,
    });
    expect(outputs[1]).toEqual({ notes: ['ship ok', 'lamp,0', 'ship ok', 'rug,1'] });
  });

  test('a store and a cache serve later turns', async () => {
    const kept = new Map();
    const { effects } = await compare({
      make({ url, act }) {
        // These outlive a restart, as a database would.
        if (!kept.has(url)) kept.set(url, { store: new InMemoryStore(), cache: new InMemoryCache() });
        const visit = async (_, { store, configurable }) => {
          const count = ((await store.get([configurable.user], 'visits'))?.value.count ?? 0) + 1;
          await store.put([configurable.user], 'visits', { count });
          return { notes: [`visit ${count}`] };
        };
        const quote = [noting(act, 'quote'), { cachePolicy: { keyFunc: () => 'lamp' } }];
        return chain({ visit, quote, ship: shipping(act) }, kept.get(url));
      },
      inputs: [{ notes: [] }, { notes: [] }],
      options: { config: { configurable: { user: 'ann' } } },
      waits: 2,
    });
    expect(effects.filter(([name]) => name === 'quote')).toHaveLength(1);
  });

  test('what a node and a tool write to the context is there after a wait, and in no other session', async () => {
    const context = { user: 'ann', draft: true };
    const make = ({ act }) => {
      const find = recording(act, 'find', (_, runtime) => {
        runtime.context.customer = { id: 7 };
        return 'found';
      });
      return chain({
        open(_, runtime) {
          act(Object.keys(runtime.context));
          delete runtime.context.draft;
          return {};
        },
        async sell(_, runtime) {
          await find.invoke({ item: 'lamp' }, runtime);
          await shipping(act)();
          return { notes: [JSON.stringify(runtime.context)] };
        },
      });
    };
    const { outputs } = await compare({
      make,
      options: { config: { context } },
    });
    expect(outputs).toEqual([{ notes: ['{"user":"ann","customer":{"id":7}}'] }]);
    expect(context).toEqual({ user: 'ann', draft: true });
  });

  test('a value in the context that cannot be stored fails the turn after a wait', async () => {
    const open = (_, { context }) => void Object.assign(context, { client: new AbortController() });
    const session = await start(chain({ open, ask: () => interrupt('Go?') }), {}, { config: { context: {} } });
    await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: {} });
    expect((await session.settled()).error).toMatchObject({ message: expect.stringContaining('"client"') });
  });

  test('what a restart loses is warned of: an untracked field, and a change to a shared object', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const state = new StateSchema({ notes: z.array(z.string()).optional(), scratch: new UntrackedValue() });
    const count = (_, { context }) => void context.visits.push('one');
    await compare({
      make: ({ act }) => chain({ count, ship: shipping(act) }, { state }),
      options: { config: { context: { visits: [] } } },
    });
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('"visits" was changed in place'));
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('untracked "scratch"'));
    warn.mockRestore();
  });

  test('a node passes a tool values that are not JSON, and gets them from it', async () => {
    const { outputs } = await compare({
      make({ act }) {
        const body = ({ day }) => new Map([[day.getUTCFullYear(), new AIMessage('Booked.')]]);
        const book = recording(act, 'book', body, { schema: z.object({ day: z.date() }) });
        return chain({
          async plan() {
            const booked = await book.invoke({ day: new Date(0) });
            await shipping(act)();
            return { notes: [booked.get(1970).text] };
          },
        });
      },
    });
    expect(outputs).toEqual([{ notes: ['Booked.'] }]);
  });
});

describe('control', () => {
  test('Send fans out, and a deferred node waits for every branch', async () => {
    const { outputs } = await compare({
      make: ({ url, act }) =>
        new StateGraph(Notes)
          .addNode('sell', async ({ item }) => {
            const { text } = await chat(url).invoke(item);
            return { notes: [text, await recording(act, 'ship').invoke({ item })] };
          })
          .addNode('total', ({ notes }) => ({ notes: [`${notes.length} notes`] }), { defer: true })
          .addConditionalEdges(START, () => ['lamp', 'rug'].map((item) => new Send('sell', { item })))
          .addEdge('sell', 'total')
          .compile(),
      script: ({ body }) => `A fine ${body.messages[0].content}.`,
      waits: 2,
      unordered: true,
    });
    expect(outputs).toEqual([{ notes: ['A fine lamp.', 'ship ok', 'A fine rug.', 'ship ok', '4 notes'] }]);
  });

  test("a tool's Command hands over to another agent in the parent graph", async () => {
    const { outputs } = await compare({
      make({ url, act }) {
        const handOver = recording(act, 'hand_over', (_, { state, toolCallId }) => {
          const messages = [...state.messages, new ToolMessage({ content: 'Over.', tool_call_id: toolCallId })];
          return new Command({ goto: 'shipper', graph: Command.PARENT, update: { messages } });
        });
        return new StateGraph(MessagesAnnotation)
          .addNode('seller', toolLoop(chat(url), [handOver]), { ends: ['shipper'] })
          .addNode('shipper', createReactAgent({ llm: chat(url), tools: [recording(act, 'ship')], prompt: 'Ship.' }))
          .addEdge(START, 'seller')
          .compile();
      },
      replies: [calls('hand_over'), calls('ship'), 'Shipped.'],
      inputs: ['A lamp.'],
      options: { tools: { '*': { approval: true } } },
      waits: 2,
    });
    expect(outputs).toEqual(['Shipped.']);
  });

  test.each([undefined, true, false])('a subgraph with checkpointer: %s waits in its middle', async (checkpointer) => {
    await compare({
      make({ act }) {
        const inner = chain({ pack: noting(act, 'pack'), ship: shipping(act) }, { checkpointer });
        return chain({ inner, hidden: async () => ({ notes: [(await inner.invoke({ notes: [] })).notes.join()] }) });
      },
      inputs: [{ notes: [] }, { notes: [] }],
      waits: 4,
    });
  });

  test('interrupts in parallel nodes and in a loop, and breakpoints, each get their answer', async () => {
    const answers = { 'Colour?': 'red', 'Size?': 'huge', 'Not huge. Size?': 'tall' };
    const size = () => {
      const first = interrupt('Size?');
      return new Command({ goto: 'file', update: { notes: [first, interrupt(`Not ${first}. Size?`)] } });
    };
    const { outputs } = await compare({
      make: ({ act }) =>
        new StateGraph(Notes)
          .addNode('colour', () => ({ notes: [interrupt('Colour?')] }))
          .addNode('size', size, { ends: ['file'] })
          .addNode('file', noting(act, 'file'))
          .addEdge(START, 'colour')
          .addEdge(START, 'size')
          .addEdge('file', END)
          .compile(),
      options: { config: { interruptBefore: ['file'] } },
      reply: (question) => answers[question],
      waits: 4,
    });
    expect(outputs).toEqual([{ notes: ['red', 'huge', 'tall', 'file'] }]);
  });

  test("a node's own interrupt does not get the answer to that of its finished tool", async () => {
    const ask = tool(() => interrupt('Colour?'), { name: 'ask', schema: order });
    const { outputs } = await compare({
      make: ({ act }) =>
        chain({
          async sell() {
            const colour = await ask.invoke({ item: 'lamp' });
            const size = interrupt('Size?');
            await shipping(act)();
            return { notes: [colour, size] };
          },
        }),
      reply: (question) => ({ 'Colour?': 'red', 'Size?': 'tall' })[question],
      waits: 3,
    });
    expect(outputs).toEqual([{ notes: ['red', 'tall'] }]);
  });

  test('tools that run graphs in one node each keep their own state', async () => {
    const { requests } = await compare({
      make({ url, act }) {
        const running = (name, graph) =>
          tool(async () => (await graph.invoke({ notes: [name] })).notes.join(), { name, schema: order });
        const asking = () => ({ notes: [interrupt('Colour?')] });
        return toolLoop(chat(url), [
          running('first', chain({ pack: noting(act, 'pack') })),
          running('second', chain({ asking })),
          running('third', chain({ wrap: noting(act, 'wrap') })),
        ]);
      },
      replies: [calls('first', 'second', 'third'), 'Done.'],
      inputs: ['A lamp.'],
      reply: () => 'red',
      options: { tools: {} },
      unordered: true,
    });
    expect(JSON.stringify(requests)).toMatch(/first,pack.*second,red.*third,wrap/);
  });

  test("an answer that does not fit the interrupt's schema is asked for again", async () => {
    const session = await start(
      chain({ ask: () => ({ notes: [interrupt('Age?', { responseSchema: z.number() })] }) }),
      {},
    );
    await session.answer((await session.settled()).requests[0].id, { decision: 'reply', value: 'old' });
    const [again] = (await session.settled()).requests;
    expect(again.message).toMatch(/Age\? The last answer did not fit.*number/s);
    await session.answer(again.id, { decision: 'reply', value: 40 });
    expect((await session.settled()).output).toEqual({ notes: [40] });
  });

  test('the functional API keeps its tasks, its interrupts and its previous value', async () => {
    const { outputs } = await compare({
      make({ url, act }) {
        const pitch = task('pitch', async (item) => {
          act('pitch', item);
          return (await chat(url).invoke(item)).text;
        });
        const ship = task('ship', (item) => recording(act, 'ship').invoke({ item }));
        return entrypoint('sell', async (items) => {
          const pitches = await Promise.all(items.map((item) => pitch(item)));
          const chosen = interrupt(pitches);
          const sold = [...(getPreviousState() ?? []), chosen];
          return entrypoint.final({ value: `${await ship(chosen)}: ${sold}`, save: sold });
        });
      },
      script: ({ body }) => body.messages[0].content.toUpperCase(),
      inputs: [['lamp', 'rug'], ['vase']],
      reply: (pitches) => pitches.at(-1),
      waits: 4,
      unordered: true,
    });
    expect(outputs).toEqual(['ship ok: RUG', 'ship ok: RUG,VASE']);
  });
});

describe('models', () => {
  test('structured output, chains, batches and streams give what they do bare', async () => {
    const { outputs } = await compare({
      make: ({ url, act }) =>
        chain({
          async write() {
            const model = chat(url, { temperature: 0 });
            const { item } = await model.withStructuredOutput(order).invoke('Choose.');
            const slogan = ChatPromptTemplate.fromTemplate('Praise {item}.').pipe(model).pipe(new StringOutputParser());
            const praise = await slogan.batch([{ item }, { item: 'rug' }], { maxConcurrency: 1 });
            let streamed = '';
            for await (const { text } of await model.stream('Sign off.', { stop: ['!'] })) streamed += text;
            const { usage_metadata, contentBlocks } = await model.invoke('Count.');
            await shipping(act)();
            const facts = [usage_metadata.input_tokens, contentBlocks];
            return { notes: [item, ...praise, streamed, ...facts] };
          },
        }),
      replies: ['{"item":"lamp"}', 'Bright.', 'Soft.', { text: ['By', 'e.'] }, 'One.'],
    });
    expect(outputs[0].notes.slice(0, 5)).toEqual(['lamp', 'Bright.', 'Soft.', 'Bye.', 10]);
  });

  test('an image in the input becomes a content block', async () => {
    await compare({
      make: ({ url, act }) =>
        toolLoop(chat(url), [recording(act, 'ship')], new StateSchema({ messages: MessagesValue })),
      replies: [calls('ship'), 'A lamp.'],
      inputs: [[{ type: 'image', data: PNG }]],
      toInput: () => ({
        messages: [new HumanMessage({ contentBlocks: [{ type: 'image', data: PNG, mimeType: 'image/png' }] })],
      }),
    });
  });

  test('a graph without messages refuses parts', async () => {
    const started = start(chain({ file: () => ({}) }), [{ type: 'image', data: PNG }]);
    await expect(started).rejects.toThrow('an object with some of the fields: notes');
  });

  test('a graph may end on calls, which the next input answers', async () => {
    const { outputs } = await compare({
      make({ url, act }) {
        const model = chat(url).bindTools([recording(act, 'ship')]);
        const agent = async ({ messages }) => ({ messages: [await model.invoke(messages)] });
        return chain({ agent }, { state: MessagesAnnotation });
      },
      replies: [calls('ship'), 'Sold.'],
      inputs: ['A lamp.', { messages: [{ role: 'tool', tool_call_id: 'call_0_0', content: 'By hand.' }] }],
      waits: 0,
    });
    expect(outputs).toEqual(['', 'Sold.']);
  });
});

describe('errors', () => {
  const asking = (model, act) => async () => {
    const { text } = await model.invoke('Pitch.');
    await shipping(act)();
    return { notes: [text] };
  };
  const failing = (...statuses) => statuses.map((status) => ({ error: { status } }));

  test.each([
    ['retries a 503 and a 429', {}, [503, 429], { notes: ['Buy.'] }],
    ['does not retry a 400', {}, [400], FAILED],
    ['obeys retryOn', { retryOn: ({ status }) => status === 400 }, [400, 503], FAILED],
  ])("a node's retry policy %s", async (_, policy, statuses, output) => {
    const { outputs } = await compare({
      make: ({ url, act }) => chain({ sell: [asking(chat(url), act), { retryPolicy: { ...AT_ONCE, ...policy } }] }),
      replies: [...failing(...statuses), 'Buy.'],
      waits: output === FAILED ? 0 : 1,
    });
    expect(outputs).toEqual([output]);
  });

  test('withFallbacks asks the next model at once', async () => {
    const { requests } = await compare({
      make: ({ url, act }) =>
        chain({ sell: asking(chat(url).withFallbacks([chat(url, { model: 'gpt-4o-mini' })]), act) }),
      replies: [...failing(429), 'Buy.'],
    });
    expect(requests.map(({ body }) => body.model)).toEqual(['gpt-4o', 'gpt-4o-mini']);
  });

  test("withRetry's handler is given each error, and may end the retries", async () => {
    const { effects } = await compare({
      make({ url, act }) {
        const onFailedAttempt = (error) => {
          act(error.constructor.name, error.status);
          throw error;
        };
        return chain({ sell: asking(chat(url).withRetry({ onFailedAttempt }), act) });
      },
      replies: failing(503),
      waits: 0,
    });
    expect(effects).toEqual([['InternalServerError', 503]]);
  });

  test('a node that is between two attempts is not put in doubt when its sibling waits', async () => {
    await compare({
      make({ act }) {
        const flaky = (_, { executionInfo }) => {
          if (executionInfo.nodeAttempt === 1) throw new Error('Not yet.');
          return { notes: ['second'] };
        };
        return new StateGraph(Notes)
          .addNode('flaky', flaky, { retryPolicy: { ...AT_ONCE, initialInterval: 150 } })
          .addNode('ship', shipping(act))
          .addEdge(START, 'flaky')
          .addEdge(START, 'ship')
          .compile();
      },
    });
  });

  test('the error handler of a node that times out takes over, and the graph can wait after it', async () => {
    const errorHandler = (_, { error }) => new Command({ update: { notes: [error.name] }, goto: 'ship' });
    const { outputs } = await compare({
      make: ({ act }) =>
        chain({ sell: [() => new Promise(() => {}), { timeout: 20, errorHandler }], ship: shipping(act) }),
      options: { repeatable: ['sell'] },
    });
    expect(outputs).toEqual([{ notes: ['NodeTimeoutError', 'ship ok'] }]);
  });

  test("a node's own signal aborts a model call for good, and reaches a tool", async () => {
    let controller: AbortController;
    const { effects } = await compare({
      make({ url, act }) {
        const hang = recording(act, 'hang', (_, { signal }) => {
          controller.abort();
          return act(signal.aborted);
        });
        const aborted = (runnable, input) => {
          controller = new AbortController();
          return runnable.invoke(input, { signal: controller.signal }).catch(() => 'aborted');
        };
        return chain({
          sell: async () => ({ notes: [await aborted(chat(url), 'Hi.'), await aborted(hang, { item: 'x' })] }),
        });
      },
      script() {
        controller.abort();
        return { cut: 'hang' };
      },
      waits: 0,
    });
    expect(effects.at(-1)).toEqual([true]);
  });

  test('the calls that a cancelled turn left open do not spoil the next', async () => {
    const provider = await scripted(strictly([calls('ship'), 'Fine.']));
    const graph = toolLoop(chat(provider.url), [recording(() => {}, 'ship')]);
    const session = await start(graph, 'A lamp.', { tools: { ship: { approval: true } } });
    await session.settled();
    await session.cancel();
    await session.send([{ type: 'text', text: 'Never mind.' }]);
    expect((await session.settled()).output).toBe('Fine.');
    expect(said(provider.requests[1])).toMatch(/may or may not have run.*Never mind/);
  });

  test('a new process replays errors with their class, status and marks', async () => {
    const provider = await scripted([TOO_LONG, ...failing(400, 429)]);
    const db = sqliteDb();
    const runtime = await openRuntime({ db, agents: [catcher(provider.url)] });
    const session = await runtime.start('catcher', {});
    const live = (await session.settled()).requests[0].args;
    await runtime.close();
    expect(live.map(({ is, status, cause }) => [...is, status ?? cause])).toEqual([
      ['ContextOverflowError', 400],
      ['BadRequestError', 400],
      ['RateLimitError', 429],
      ['OutOfStock', 409],
      ['TypeError', undefined],
    ]);

    const program = fileURLToPath(new URL('lang-catcher.mjs', import.meta.url));
    const job = JSON.stringify({ db, url: provider.url, id: session.id });
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [program, job]);
    expect(JSON.parse(stdout).output.caught).toEqual(live);
    expect(stderr.match(/of the class \w+/g)).toEqual(['of the class Unlisted']);
    expect(provider.requests).toHaveLength(3);
  });
});
