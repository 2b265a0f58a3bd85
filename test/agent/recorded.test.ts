import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { agent, tool } from 'perdure';
import { expect, test } from 'vitest';
import { needData } from '../support/needs.js';
import { mockProvider } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';

const rowsOf = (path: string) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** A Chat Completions message, apart from the spacing of its arguments and the ways to say "no text". */
const essence = ({ role, content, tool_call_id, tool_calls = [] }) => ({
  role,
  content: content ?? '',
  tool_call_id,
  calls: tool_calls.map(({ id, function: call }) => [id, call.name, JSON.stringify(JSON.parse(call.arguments))]),
});

/** Says which session a request is from, which nothing else on the wire does. */
const namingSession = (provider, id: number, options = {}) =>
  provider.model('compat', { id: `compat/${id}`, ...options });

test('100 recorded airline conversations replay, and each request holds exactly the recorded history', {
  timeout: 240_000,
}, async (context) => {
  const conversations = rowsOf(needData(context, 'tau-airline.jsonl')).map(({ messages }) => messages);
  const expected = conversations.map((messages) => messages.map(essence));
  const mismatches: string[] = [];
  const provider = await mockProvider(({ body }) => {
    const { length } = body.messages;
    if (!isDeepStrictEqual(body.messages.map(essence), expected[body.model].slice(0, length)))
      mismatches.push(`${body.model} at ${length}`);
    const { content, tool_calls = [] } = conversations[body.model][length];
    body.messages = undefined; // Or the server would keep every history.
    return {
      text: content ?? undefined,
      calls: tool_calls.map(({ id, function: call }) => ({ id, tool: call.name, args: call.arguments })),
    };
  });

  let calls = 0;
  const agents = conversations.map((messages, id) => {
    const results = messages.filter(({ role }) => role === 'tool');
    const tools = [...new Set<string>(results.map(({ name }) => name))].map((name) =>
      tool({
        name,
        input: { type: 'object' },
        returnDirect: name === 'transfer_to_human_agents',
        execute() {
          calls += 1;
          return results.shift().content;
        },
      }),
    );
    // The recorder stopped two conversations at its own limit, in their last turn.
    const lastTurn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
    const cutShort = lastTurn.at(-1).role === 'tool' && lastTurn.at(-1).name !== 'transfer_to_human_agents';
    const replies = messages.filter(({ role }) => role === 'assistant').length;
    let asked = 0;
    const beforeModel = () => {
      if (cutShort && ++asked > replies) throw new Error('The recording ends here.');
    };
    return agent({
      name: `tau-${id}`,
      model: namingSession(provider, id),
      instructions: messages[0].content,
      tools,
      hooks: { beforeModel },
      drift: false,
    });
  });

  const runtime = await openRuntime({ agents, leaseMs: 120_000 });
  const states = await Promise.all(
    conversations.map(async (messages, id) => {
      const [first, ...rest] = messages.slice(0, -1).filter(({ role }) => role === 'user');
      const session = await runtime.start(`tau-${id}`, first.content);
      for (const { content } of rest) await session.send(content);
      return session.settled();
    }),
  );

  expect(mismatches).toEqual([]);
  expect([states.length, provider.requests.length, calls]).toEqual([100, 1381, 621]);
  expect(states.reduce((sum, { usage }) => sum + usage.steps, 0)).toBe(1381);
  expect(states.flatMap(({ error }) => error?.code ?? [])).toEqual(['hook_failed', 'hook_failed']);
  for (const [id, { error, output }] of states.entries())
    if (!error) expect(output).toBe(conversations[id].findLast(({ role }) => role !== 'user').content);
});

test('250 recorded ReAct runs replay in text mode, and their malformed steps get repair feedback', {
  timeout: 240_000,
}, async (context) => {
  const runs = rowsOf(needData(context, 'react-fever.jsonl'));
  const heard: string[][] = runs.map(() => []);
  const provider = await mockProvider(
    ({ body }) => runs[body.model].steps[heard[body.model].push(body.messages.at(-1).content) - 1].reply,
  );
  const input = { type: 'object', properties: { query: { type: 'string' } }, required: ['query'] };
  const agents = runs.map(({ steps }, id) => {
    const execute = () => steps[heard[id].length - 1].observation;
    const tools = ['Search', 'Lookup'].map((name) => tool({ name, input, effect: 'read', execute }));
    const model = namingSession(provider, id, { toolMode: 'text' });
    return agent({
      name: `fever-${id}`,
      model,
      tools,
      limits: { steps: steps.length },
      repairs: steps.length,
      drift: false,
    });
  });

  const runtime = await openRuntime({ agents, leaseMs: 120_000 });
  const totals = { malformed: 0, correct: 0 };
  await Promise.all(
    runs.map(async ({ claim, steps, answer, label }, id) => {
      const session = await runtime.start(`fever-${id}`, claim);
      const { output, stopReason } = await session.settled();
      expect([output ?? '', stopReason]).toEqual([answer, answer ? 'final_answer' : 'max_steps']);
      const feedback = steps
        .slice(0, -1)
        .map(({ observation }) =>
          observation.startsWith('Invalid action')
            ? expect.stringContaining('could not be used')
            : `Observation: ${observation}`,
        );
      expect(heard[id]).toEqual([claim, ...feedback]);
      const replies = await eventsOf(session, 'model.completed');
      totals.malformed += replies.filter(({ data }) => data.problem).length;
      if (output === label) totals.correct += 1;
    }),
  );
  expect({ steps: provider.requests.length, ...totals }).toEqual({ steps: 624, malformed: 12, correct: 140 });
});
