import { board, type Definition, planner, schedule, workflow } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { openRuntime } from '../support/runtime.js';

const name = 'digest';
const planning = { model: scriptedModel(['{"steps":[{"id":"a","task":"Write it."}]}']) };

test.each<[string, (member: Definition) => Definition]>([
  ['schedule', (agent) => schedule({ name, every: { days: 1 }, agent })],
  ['board', (writer) => board({ name, roles: { writer } })],
  ['planner', (executor) => planner({ name, planning, execution: false, executors: [executor] })],
])('a %s that is named like its member runs the member, and not itself', async (_kind, define) => {
  const runtime = await openRuntime({ agents: [define(workflow({ name, run: () => 'Written.' }))] });
  const session = await runtime.start(name, 'Go');
  expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Written.' });
});
