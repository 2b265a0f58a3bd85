// Real sessions that between them write most types of event.
import { agent, delegate, type Event, planner, type Runtime, type Session, tool, workflow } from 'perdure';
import { harness } from 'perdure/harness';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { eventOf, eventsOf, latch, openRuntime } from '../support/runtime.js';

const input = z.object({});
const pay = tool({ name: 'pay', description: 'Pay.', input, approval: true, execute: () => 'Paid.' });
const look = tool({ name: 'look', description: 'Look.', input, effect: 'read', execute: () => 'Fog. '.repeat(400) });
const fail = (): never => {
  throw new Error('It broke down.');
};
const broken = tool({ name: 'broken', description: 'Break.', input, effect: 'read', execute: fail });

const payer = agent({ name: 'payer', model: scriptedModel([{ tool: 'pay' }, 'Paid.']), tools: [pay] });
const echo = workflow({ name: 'echo', run: (_, given) => given });

const FINISHING = [
  agent({
    name: 'boss',
    model: scriptedModel([{ tool: 'payer', args: { input: 'Go' } }, 'Done.']),
    tools: [delegate(payer)],
  }),
  agent({
    name: 'guarded',
    model: scriptedModel([{ tool: 'look' }, 'It is foggy.']),
    tools: [look],
    guardrails: [{ name: 'brief', on: ['result', 'output'], check: () => ({ rewrite: 'Fog.' }) }],
  }),
  agent({
    name: 'limited',
    model: scriptedModel(({ step }) => (step === 0 ? { tool: 'broken' } : 'I cannot tell.')),
    tools: [broken],
    limits: { steps: 1 },
    atLimit: 'answer',
  }),
  agent({
    name: 'forgetful',
    model: scriptedModel(() => ({ tool: 'look' })),
    tools: [look],
    context: { tokens: 1500, model: scriptedModel(() => 'There was fog.') },
    limits: { steps: 6 },
  }),
  planner({
    name: 'planner',
    planning: { model: scriptedModel([JSON.stringify({ steps: [{ id: 'a', task: 'Do it', dependsOn: [] }] })]) },
    execution: { model: scriptedModel(['Done.']) },
  }),
  harness({
    name: 'own',
    async run(turn) {
      await turn.step('count', () => 1, { effect: 'read' });
      turn.keep('A note.');
      return 'Done.';
    },
  }),
  workflow({
    name: 'undone',
    uses: [echo],
    async run(ctx) {
      await ctx.patched('second-thoughts');
      await ctx.map('each', [1, 2], (inner, item) => inner.run('echo', echo, item));
      await ctx.sleep('nap', { ms: 1 });
      await ctx.send('note', ctx.sessionId, 'Later.', { topic: 'note' });
      await ctx.step('book', () => 'Booked.', { compensate: () => 'Cancelled.' });
      await ctx.step('pay', fail, { retry: { attempts: 2, firstSeconds: 0.001 } });
    },
  }),
];

async function approveAll(session: Session): Promise<Session> {
  for (const { id } of (await session.settled()).requests) await session.answer(id, { decision: 'approve', by: 'ops' });
  await session.settled();
  return session;
}

async function everyLog(runtime: Runtime, sessions: Session[]): Promise<Event[]> {
  const { items } = await runtime.sessions();
  const ids = new Set([...items, ...sessions].map(({ id }) => id));
  return (await Promise.all([...ids].map((id) => eventsOf(runtime.session(id))))).flat();
}

/** The events of all of the sessions, as readers get them. */
export async function variedEvents(): Promise<Event[]> {
  const [begun, release] = [latch(), latch()];
  const wire = () => {
    begun.open();
    return release.opened;
  };
  const slow = workflow({ name: 'slow', run: (ctx) => ctx.step('wire', wire) });
  const mute = agent({ name: 'mute', model: scriptedModel(fail), retry: { attempts: 1 } });
  const runtime = await openRuntime({ agents: [...FINISHING, payer, slow, mute] });
  const sessions: Session[] = [];
  for (const { name } of FINISHING) sessions.push(await approveAll(await runtime.start(name, 'Go')));

  const failed = await runtime.start(mute, 'Go');
  await failed.settled();
  await failed.retry({ by: 'ops' });
  await failed.settled();

  const waiting = await runtime.start(payer, 'Go');
  await waiting.settled();
  await waiting.send('Never mind.');
  await waiting.cancel({ by: 'ops' });
  await eventOf(waiting, 'session.cancelled');
  const fork = await waiting.fork({ at: 1 });
  await fork.send('Be quick.', { mode: 'steer' });
  await approveAll(fork);

  const cut = await runtime.start(slow, 'Go');
  await begun.opened;
  await cut.cancel();
  await eventOf(cut, 'turn.ended');
  release.open();
  await eventOf(cut, 'step.late');

  const messages = [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: 'Hello.' },
  ];
  await runtime.import(JSON.stringify({ messages }), { agent: 'payer' });
  return everyLog(runtime, [...sessions, fork]);
}
