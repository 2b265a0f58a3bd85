import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';

const example = (name: string) => resolve(import.meta.dirname, `../../examples/workflows/${name}.ts`);

const SIMPLE = [
  ['chain', 'tide pools', 'Article from: Outline of tide pools'],
  ['router', 'My invoice is wrong', 'Billing has your ticket: My invoice is wrong'],
  ['parallel', 'tea', 'Merged: Notes on the cost of tea; Notes on the risk of tea; Notes on the benefit of tea'],
  ['review', 'our kettle', 'Meet our kettle, out on Monday.'],
];

test('no workflow example is left out of these tests', () => {
  const files = [...SIMPLE.map(([name]) => name), 'state-machine', 'model'].map((name) => `${name}.ts`);
  expect(readdirSync(resolve(example('model'), '..')).sort()).toEqual(files.sort());
});

test.each(SIMPLE)('the %s example runs from the command line', async (name, input, output) => {
  const { status, stdout } = await project().perdure('run', example(name), input);
  expect([status, stdout.trim()]).toEqual([0, output]);
});

test('the state machine example follows its signals', async () => {
  const { perdure } = project();
  const file = example('state-machine');
  expect((await perdure('run', file, 'a kettle', '--session', 'order-1')).status).toBe(3);
  for (const payment of ['declined', 'accepted']) await perdure('signal', 'order-1', 'payment', payment);
  expect((await perdure('resume', file, 'order-1', '--json')).json().output).toBe('unpaid > unpaid > paid > shipped');
});
