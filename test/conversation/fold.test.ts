import { agent, type Event, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { type Change, ConversationFold } from '#conversation';
import { mockProvider } from '../support/provider.js';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';

/** Each change as it stood when it was given, since the fold goes on updating its items. */
function changesOf(events: readonly Event[]): Change[] {
  const fold = new ConversationFold();
  return events.flatMap((event) => structuredClone(fold.apply(event)) ?? []);
}

const pay = tool({
  name: 'pay',
  description: 'Pay.',
  input: z.object({ cents: z.number() }),
  approval: true,
  execute: ({ cents }) => `Paid ${cents}.`,
});
const payer = agent({
  name: 'payer',
  model: scriptedModel([{ tool: 'pay', args: { cents: 5 } }, 'Done.']),
  tools: [pay],
});

async function waitingPayer() {
  const session = await (await openRuntime({ agents: [payer] })).start(payer, 'Pay them');
  return { session, request: (await session.settled()).requests[0] };
}

test('each event says what it changed, from the input through an edited approval to the ending', async () => {
  const { session, request } = await waitingPayer();
  await session.answer(request.id, { decision: 'approve', args: { cents: 7 } });
  await session.settled();
  expect(changesOf(await eventsOf(session))).toMatchObject([
    { kind: 'input', input: { value: 'Pay them', steered: false } },
    { kind: 'reply_started', reply: { status: 'streaming' } },
    { kind: 'reply_completed', reply: { calls: [{ tool: 'pay', args: { cents: 5 }, status: 'waiting' }] } },
    { kind: 'request_opened', request: { id: request.id } },
    { kind: 'request_answered', request: { kind: 'approval' }, answer: { decision: 'approve' } },
    { kind: 'call_started', call: { args: { cents: 7 }, edited: true, status: 'running' } },
    { kind: 'call_completed', call: { outcome: { result: 'Paid 7.' } }, ms: expect.any(Number) },
    { kind: 'reply_started' },
    { kind: 'reply_grew', text: 'Done.' },
    { kind: 'reply_completed', reply: { text: 'Done.', status: 'completed' } },
    { kind: 'turn_ended', ending: { output: 'Done.' } },
  ]);
});

test('a call that its turn never reached is unfinished', async () => {
  const { session } = await waitingPayer();
  await session.cancel();
  await eventOf(session, 'turn.ended');
  const fold = new ConversationFold();
  const changes = (await eventsOf(session)).map((event) => fold.apply(event));
  expect(changes.find((change) => change?.kind === 'reply_completed')?.reply.calls).toMatchObject([
    { status: 'unfinished' },
  ]);
});

test('a reply that fails loses its text, and one that a fork starts again does not say its beginning twice', async () => {
  const provider = await mockProvider([{ text: 'Wrong', cut: 'close' }, 'Right', 'Again']);
  const talker = agent({ name: 'talker', model: provider.model('compat'), retry: { firstSeconds: 0.001 } });
  const session = await (await openRuntime({ agents: [talker] })).start(talker, 'Hi');
  await session.settled();
  const fork = await session.fork({ at: (await eventsOf(session, 'model.delta')).at(-1)?.seq });
  await fork.settled();
  const said = changesOf(await eventsOf(fork)).flatMap((change) =>
    change.kind === 'reply_grew' || change.kind === 'reply_failed' ? change.reply.text : [],
  );
  expect(said).toEqual(['Wrong', '', 'Right', 'Again']);
});

test('text whose start was not read is passed over, since it may not be meant for the user', async () => {
  const { session, request } = await waitingPayer();
  await session.answer(request.id, { decision: 'deny' });
  await session.settled();
  const events = await eventsOf(session);
  const window = events.slice(events.findIndex(({ type }) => type === 'model.delta'));
  expect(changesOf(window)).toMatchObject([
    { kind: 'reply_completed', reply: { text: 'Done.' } },
    { kind: 'turn_ended' },
  ]);
});
