import assert from 'node:assert/strict';
import { agent, tool } from 'perdure';
import { crashAtEveryCommit, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { openRuntime } from '../support/runtime.js';

/** The script goes wrong on its first call only, so a retry or the fallback would complete the turn. */
async function afterOneThrow(act: () => unknown) {
  const model = scriptedModel(() => (model.calls === 1 ? (act() as string) : 'Retried.'));
  const fallbacks = [scriptedModel(['Fell back.'])];
  const runtime = await openRuntime({
    db: ':memory:',
    agents: [agent({ name: 'a', model, fallbacks, retry: { firstSeconds: 0.001 } })],
  });
  return (await runtime.start('a', 'Hi')).settled();
}

const rejects =
  (error: Error, fields = {}) =>
  () =>
    Promise.reject(Object.assign(error, fields));

test.each([
  ['node:assert', () => assert.equal('Hi', 'Bye'), /'Hi' !== 'Bye'.*scripted-model\.test\.ts:\d+/s],
  ['Vitest', () => expect('rate limit').toBe('Bye'), /expected 'rate limit' to be 'Bye'/],
  ['Jest', rejects(new Error('expect(received).toBe(expected)'), { matcherResult: {} }), /expect\(received\)/],
  ['a bug', () => Object(undefined).results[0], /TypeError: Cannot read properties of undefined/],
  ['a missing return', () => {}, /Reply 1 is undefined/],
])('a script that fails through %s fails the turn at once, in its own words', async (_kind, act, words) => {
  expect(await afterOneThrow(act)).toMatchObject({
    status: 'failed',
    error: { message: expect.stringMatching(words) },
  });
});

test.each([
  ['a status', rejects(new Error('Overloaded'), { statusCode: 503 })],
  ['a reset', rejects(new Error('socket hang up'), { code: 'ECONNRESET' })],
  ['a plain error', rejects(new Error('Down.'))],
  ["fetch's TypeError", rejects(new TypeError('fetch failed'))],
])("a script that acts out a provider's failure with %s is retried", async (_kind, act) => {
  expect((await afterOneThrow(act)).output).toBe('Retried.');
});

test('a script that has run out is not asked again', async () => {
  const model = scriptedModel([]);
  const runtime = await openRuntime({ db: ':memory:', agents: [agent({ name: 'a', model })] });
  expect((await (await runtime.start('a', 'Hi')).settled()).error?.message).toContain('has 0 replies');
  expect(model.calls).toBe(1);
});

test("crashAtEveryCommit shows the whole of a script's failed assertion, even if the check passes", async () => {
  const words = `${'Very '.repeat(50)}wrong.`;
  const run = crashAtEveryCommit(() => ({
    agent: agent({ name: 'a', model: scriptedModel(() => assert.fail(words)) }),
    input: 'Hi',
    check: ({ state }) => assert.equal(state.agent, 'a'),
  }));
  await expect(run).rejects.toThrow(words);
});

test("a scenario's user, metadata, bind and context reach its tools after every crash", async () => {
  const input = { type: 'object', properties: { customer: { type: 'string' } } };
  const who = tool({
    name: 'who',
    input,
    effect: 'read',
    execute: (_args, { user, metadata, context }) => `${user} ${metadata.plan} ${context}`,
  });
  const calls = ['c-17', 'c-18'].map((customer) => ({ tool: 'who', args: { customer } }));
  const model = scriptedModel([{ calls }, ({ results }) => results.join('|')]);
  const policy = { scopes: [{ argument: 'customer', equals: { bound: 'customer' } }] };
  const crashes = await crashAtEveryCommit(() => ({
    agent: agent({ name: 'a', model, tools: [who], policy }),
    input: 'Hi',
    user: 'ada',
    metadata: { plan: 'pro' },
    bind: { customer: 'c-17' },
    context: ({ user }) => `db of ${user}`,
    check: ({ state }) => expect(state.output).toMatch(/^ada pro db of ada\|Error: A policy forbids/),
  }));
  expect(crashes.length).toBeGreaterThan(4);
});
