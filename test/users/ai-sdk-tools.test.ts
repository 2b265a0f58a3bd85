import { dynamicTool, generateText, jsonSchema, tool as sdkTool, stepCountIs, zodSchema } from 'ai';
import { agent, tool } from 'perdure';
import { currentCall } from 'perdure/harness';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

const city = z.object({ city: z.string().describe('Where'), days: z.number().default(3) });
const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] } as const;
const weather = sdkTool({ inputSchema: city, execute: ({ city }) => `Warm in ${city}` });
const callOnce = (name: string, args: unknown = { city: 'Oslo' }) =>
  scriptedModel([{ tool: name, args }, ({ results }) => results[0]]);

async function start(tools, { model = callOnce('it'), ...options } = {}) {
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model, tools })], ...options });
  return runtime.start('a', 'Hi', { user: 'ada' });
}

const outputOf = async (it, options = {}) => (await (await start({ it }, options)).settled()).output;

/** One tool of each kind. Each notes what it was called with. */
function everyKind(seen: Record<string, unknown>) {
  const note = (name: string) => (input, options) => {
    const { toolCallId, messages, experimental_context: context, abortSignal } = options;
    seen[name] = { input, toolCallId, messages, context, aborted: abortSignal.aborted };
    return { name, input };
  };
  const shout = (value) => ({ success: true, value: { city: value.city.toUpperCase() } }) as const;
  const standard = {
    '~standard': { version: 1, vendor: 'own', validate: shout, jsonSchema: { input: () => structuredClone(CITY) } },
  };
  const schemas = {
    zod4: city,
    zod3: z3.object({ city: z3.string().describe('Where'), unit: z3.enum(['C', 'F']).default('C') }),
    wrapped: zodSchema(city),
    standard,
    json: jsonSchema(CITY),
    validated: jsonSchema(CITY, { validate: async (value) => shout(value) }),
    promised: jsonSchema(Promise.resolve(CITY)),
    lazy: () => zodSchema(city),
  };
  const described = { description: 'Looks it up.', inputSchema: city };
  const converted = (toModelOutput) => sdkTool({ ...described, execute: () => ({ degrees: 18 }), toModelOutput });
  return {
    ...Object.fromEntries(
      Object.entries(schemas).map(([name, inputSchema]) => [
        name,
        sdkTool({ ...described, inputSchema, execute: note(name) }),
      ]),
    ),
    dynamic: dynamicTool({ ...described, execute: note('dynamic') }),
    silent: sdkTool({ ...described, execute() {} }),
    streaming: sdkTool({
      ...described,
      async *execute() {
        yield 'Looking';
        yield 'Found';
      },
    }),
    as_text: converted(({ toolCallId, input, output }) => ({
      type: 'text',
      value: `${toolCallId} ${input.days} ${output.degrees}`,
    })),
    as_json: converted(async ({ output }) => ({ type: 'json', value: [output.degrees] })),
  };
}

/** A model that calls every tool and then answers, for the SDK as for Perdure. It keeps the requests. */
function callsEveryTool(requests) {
  const script = scriptedModel([
    ({ tools }) => ({ calls: tools.map((tool) => ({ tool, args: { city: 'Oslo' } })) }),
    'Done.',
  ]);
  const doStream = (request) => {
    requests.push(request);
    return script.doStream(request);
  };
  const doGenerate = async (request) => {
    const parts = [];
    for await (const part of (await doStream(request)).stream) parts.push(part);
    const content = parts.flatMap((part) => {
      if (part.type === 'text-delta') return { type: 'text', text: part.delta };
      return part.type === 'tool-call' ? part : [];
    });
    return { ...parts.at(-1), content, warnings: [] };
  };
  return { ...script, doStream, doGenerate };
}

test('tools of every kind are offered, called and answered just as under generateText', async () => {
  const context = { region: 'north' };
  const run = async (turn) => {
    const [seen, requests] = [{}, []];
    const output = await turn(callsEveryTool(requests), everyKind(seen));
    const { tools, prompt } = requests[1];
    const offered = tools.map(({ name, description, inputSchema }) => {
      return { name, description, inputSchema: { ...inputSchema, $schema: undefined } };
    });
    // Providers send a JSON output as its text.
    const results = prompt.at(-1).content.map(({ toolCallId, output: { type, value } }) => {
      return [toolCallId, type === 'json' ? JSON.stringify(value) : value];
    });
    return { output, seen, offered, results };
  };
  const bare = await run(async (model, tools) => {
    const messages = [{ role: 'user' as const, content: [{ type: 'text' as const, text: 'Hi' }] }];
    const settings = { abortSignal: new AbortController().signal, experimental_context: context };
    return (await generateText({ model, tools, messages, stopWhen: stepCountIs(2), ...settings })).text;
  });
  const durable = await run(
    async (model, tools) => (await (await start(tools, { model, context: () => context })).settled()).output,
  );
  expect(bare.results).toHaveLength(13);
  expect(Object.keys(bare.seen)).toHaveLength(9);
  expect(durable).toEqual(bare);
});

test("a record may stand in the list, beside Perdure's own tools", async () => {
  const own = tool({ name: 'own', execute: () => 'mine' });
  const model = scriptedModel(({ tools }) => tools.join());
  expect((await (await start([own, { weather }, {}], { model })).settled()).output).toBe('own,weather');
});

test.each([
  ['Zod 4', city, 'city: Invalid input'],
  ['Zod 3', z3.object({ city: z3.string() }), 'city: Required'],
  ['a JSON Schema', jsonSchema(CITY), 'required property "city"'],
  ['validate', jsonSchema(CITY, { validate: () => ({ success: false, error: new Error('No city.') }) }), 'No city.'],
])('arguments that %s refuses go back to the model, and the tool does not run', async (_kind, inputSchema, words) => {
  const output = await outputOf(sdkTool({ inputSchema, execute: () => 'ran' }), { model: callOnce('it', {}) });
  expect(output).toContain('so it did not run');
  expect(output).toContain(words);
});

test('needsApproval asks an operator, and gets the options that execute gets on another worker', async () => {
  const seen = [];
  const note = (input, { toolCallId, messages, context }) => seen.push({ input, toolCallId, messages, context });
  const it = sdkTool({ inputSchema: city, needsApproval: (...given) => note(...given) > 0, execute: note });
  const options = { db: sqliteDb(), agents: [agent({ name: 'a', model: callOnce('it'), tools: { it } })] };
  const first = await openRuntime({ ...options, context: () => 'first' });
  const { id, requests } = await (await first.start('a', 'Hi')).settled();
  expect(requests).toMatchObject([{ kind: 'approval', tool: 'it', args: { city: 'Oslo' } }]);
  expect(requests[0].approver).toBeUndefined();
  await first.close();

  const session = (await openRuntime({ ...options, context: () => 'second' })).session(id);
  await session.answer(requests[0].id, { decision: 'approve' });
  await session.settled();
  expect(seen[0]).toMatchObject({ input: { days: 3 }, toolCallId: 'call_0_0', messages: [{ role: 'user' }] });
  expect(seen).toEqual([
    { ...seen[0], context: 'first' },
    { ...seen[0], context: 'second' },
  ]);
});

test.each([
  [{ needsApproval: true, approver: 'user' }, [{ approver: 'user' }]],
  [{ needsApproval: async () => false }, []],
  [{ needsApproval: () => Promise.reject(new Error('Down.')) }, [{ kind: 'approval' }]],
  [{ needsApproval: true, approval: (_args, { user }) => user !== 'ada' }, []],
])('the rule %o opens the requests %o', async (rule, requests) => {
  expect((await (await start({ it: { ...weather, ...rule } })).settled()).requests).toMatchObject(requests);
});

test('a tool is unsafe by default, so no crash runs it twice', async () => {
  let doubts = 0;
  await crashAtEveryCommit(() => {
    let runs = 0;
    const it = sdkTool({ inputSchema: city, execute: () => `Run ${++runs}` });
    return {
      agent: agent({ name: 'a', model: callOnce('it'), tools: { it } }),
      input: 'Hi',
      answer: () => (++doubts && runs ? { decision: 'done', result: 'Run 1' } : { decision: 'retry' }),
      check: ({ state }) => expect([state.output, runs]).toEqual(['Run 1', 1]),
    };
  });
  expect(doubts).toBeGreaterThan(0);
});

test('an idempotent tool runs again after a crash with the same toolCallId, messages and idempotency key', async () => {
  let repeats = 0;
  await crashAtEveryCommit(() => {
    const seen: string[] = [];
    const execute = (_input, { toolCallId, messages }) =>
      seen.push(JSON.stringify([toolCallId, messages.splice(0), currentCall().idempotencyKey, currentCall().user]));
    const it = { ...sdkTool({ inputSchema: city, execute }), effect: 'idempotent' as const };
    return {
      agent: agent({ name: 'a', model: callOnce('it'), tools: { it } }),
      input: 'Hi',
      user: 'ada',
      check({ state }) {
        repeats += seen.length - 1;
        expect(state.status).toBe('completed');
        expect([...new Set(seen)]).toEqual([expect.stringMatching(/^\["call_0_0",.*"Hi".*"ada"]$/)]);
      },
    };
  });
  expect(repeats).toBeGreaterThan(0);
});

test('a cancel aborts its abortSignal', async () => {
  const [running, aborted] = [latch(), latch<boolean>()];
  const execute = (_input, { abortSignal }) => {
    abortSignal.addEventListener('abort', () => aborted.open(abortSignal.aborted));
    running.open();
    return aborted.opened;
  };
  const session = await start({ it: sdkTool({ inputSchema: city, execute }) });
  await running.opened;
  await session.cancel();
  expect(await aborted.opened).toBe(true);
});

test.each([
  [{ type: 'error-text', value: 'Closed.' }, 'Error: Closed.'],
  [{ type: 'error-json', value: { code: 7 } }, 'Error: {"code":7}'],
  [{ type: 'execution-denied', reason: 'Not today.' }, 'Error: Not today.'],
  [
    {
      type: 'content',
      value: [
        { type: 'text', text: 'A map' },
        { type: 'image-data', data: 'AA==', mediaType: 'image/png' },
      ],
    },
    'A map\n[A part of this result (image/png) is left out, since it is not text.]',
  ],
  [undefined, 'Error: The call ran, but its "toModelOutput" did not return an output'],
])('the model is told of the output %j as text', async (output, text) => {
  expect(await outputOf({ ...weather, toModelOutput: () => output })).toContain(text);
});

test('what reconcile finds passes toModelOutput too', async () => {
  const it = {
    ...sdkTool({ inputSchema: city, execute: () => latch().opened }),
    toModelOutput: ({ output }) => ({ type: 'text', value: output.shown }),
    timeoutSeconds: 0.01,
    reconcile: () => ({ done: true, result: { shown: 'Paid', hidden: 'card' } }),
  };
  expect(await outputOf(it)).toBe('Paid');
});

test('the page runs a tool that has no execute', async () => {
  const toModelOutput = ({ toolCallId, output }) => ({ type: 'text', value: `${toolCallId} ${output.at}` }) as const;
  const session = await start({ it: sdkTool({ inputSchema: city, toModelOutput }) });
  const { requests } = await session.settled();
  expect(requests).toMatchObject([{ kind: 'question', client: true, tool: 'it', args: { city: 'Oslo' } }]);
  await session.answer(requests[0].id, { decision: 'reply', value: { at: 'the quay' } });
  expect((await session.settled()).output).toBe('call_0_0 the quay');
});

test("release 7's contextSchema parses the context, for execute and for a description that is a function", async () => {
  const it = {
    inputSchema: city,
    contextSchema: z.object({ unit: z.string().default('C') }),
    description: ({ context }) => `In ${context.unit}`,
    execute: (_input, { context }) => context,
  };
  const session = await start({ it }, { context: () => ({ other: 1 }) });
  expect((await session.settled()).output).toBe('{"unit":"C"}');
  expect((await eventsOf(session, 'prompt.set'))[0].data.tools).toMatchObject([{ description: 'In C' }]);
  expect(await outputOf({ ...it, description: '' }, { context: () => ({ unit: 7 }) })).toBe(
    `Error: The runtime's "context" does not fit the "contextSchema" of "it", in unit.`,
  );
});

test.each([
  [z.object({ at: z.date() }), 'Tool "it": its "inputSchema" cannot be used: Date'],
  [z.string(), 'arguments are always an object'],
])('a schema that no model can be shown fails the turn, and the error says why', async (inputSchema, words) => {
  expect((await (await start({ it: { ...weather, inputSchema } })).settled()).error.message).toContain(words);
});

const search = { type: 'provider', id: 'openai.web_search', args: {}, inputSchema: city };
const own = tool({ name: 'weather', execute() {} });

test.each([
  ['a bare tool in the list', [weather], 'give it one in a record, as in tools: { weather }'],
  ['a bare tool', weather, 'give it one in a record'],
  ["a provider's tool in the list", [search], 'Put it in "providerTools"'],
  ["a provider's tool in a record", { search }, 'Put it in "providerTools"'],
  ["Perdure's tool in a record", { own, weather }, 'tools: [own, { weather }]'],
  ["Perdure's tool with no list", own, 'Put it in [ ]'],
  ['a promise of tools', Promise.resolve({ weather }), 'await it'],
  ['a map', new Map([['weather', weather]]), 'must be an array, or a record'],
  ['options without tool()', [{ name: 'x', execute() {} }], 'Make one with tool('],
  ['a tool of release 4', { old: { parameters: city, execute() {} } }, 'needs an "inputSchema"'],
  ['an unwrapped JSON Schema', { it: { ...weather, inputSchema: CITY } }, 'jsonSchema({'],
  ['a name twice', [own, { weather }], 'two of its tools are named "weather"'],
  ['a bad name', { 'the weather': weather }, 'a name is 1 to 64'],
  ['a misspelt option', { it: { ...weather, aproval: true } }, 'Did you mean "approval"?'],
  ['a wrong effect', { it: { ...weather, effect: 'safe' } }, 'must be one of read'],
  ['an approver with nothing to approve', { it: { ...weather, approver: 'user' } }, '"approver" needs "approval"'],
])('%s is refused where the agent is defined', (_what, tools, words) => {
  expect(() => agent({ name: 'a', model: 'openai/gpt-5', tools })).toThrow(words);
});

test('a call with a key stays done though its toModelOutput fails, and needsApproval may need two people', async () => {
  let ran = 0;
  const toModelOutput = () => Promise.reject(new Error('No format'));
  const own = sdkTool({ inputSchema: city, needsApproval: true, execute: () => ++ran, toModelOutput });
  const it = { ...own, once: ({ city }) => city, approvals: 2 };
  const runtime = await openRuntime({ agents: [agent({ name: 'a', model: callOnce('it'), tools: { it } })] });
  const session = await runtime.start('a', 'Hi');
  for (const by of ['ada', 'bob'])
    await session.answer((await session.settled()).requests[0].id, { decision: 'approve', by });
  expect((await session.settled()).output).toContain('The call ran, but');
  expect((await (await runtime.start('a', 'Hi')).settled()).output).toContain('has already been done');
  expect(ran).toBe(1);
});
