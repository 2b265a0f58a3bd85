import { agent, board, tool } from 'perdure';
import { createClient } from 'perdure/client';
import { serve } from 'perdure/server';
import { scriptedModel } from 'perdure/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { openRuntime } from '../support/runtime.js';

const calling = (name: string, args = {}) => scriptedModel([{ tool: name, args }, ({ results }) => String(results[0])]);

test('values bound over HTTP reach a scope', async () => {
  const find = tool({
    name: 'find',
    effect: 'read',
    input: z.object({ customer: z.string() }),
    execute: () => 'found',
  });
  const policy = { scopes: [{ argument: 'customer', equals: { bound: 'customer' } }] };
  const clerk = agent({ name: 'clerk', model: calling('find', { customer: 'c1' }), tools: [find], policy });
  const server = await serve(await openRuntime({ agents: [clerk] }), { port: 0, log: { level: 'silent' } });
  onTestFinished(() => server.close());
  const outputFor = async (customer: string) =>
    (await (await createClient({ url: server.url }).start('clerk', 'Go', { bind: { customer } })).settled()).output;
  expect(await outputFor('c1')).toBe('found');
  expect(await outputFor('c2')).toContain('A policy forbids');
});

test("one task's taint reaches the next task of a board", async () => {
  const web = tool({ name: 'web', effect: 'read', untrusted: true, execute: () => 'a page' });
  const post = tool({ name: 'post', execute: () => 'posted' });
  const reader = agent({ name: 'reader', model: calling('web'), tools: [web] });
  const poster = agent({ name: 'poster', model: calling('post'), tools: [post], policy: { whenTainted: 'ask' } });
  const runtime = await openRuntime({ agents: [board({ name: 'desk', roles: { reader, poster } })] });
  await runtime.board('desk').add([
    { id: 'read', title: 'Read', role: 'reader' },
    { id: 'post', title: 'Post', role: 'poster', dependsOn: ['read'] },
  ]);
  expect((await runtime.session('board:desk').settled()).requests).toMatchObject([{ kind: 'approval', tool: 'post' }]);
});
