import { agent, PerdureError } from 'perdure';
import { expect, test } from 'vitest';
import { mockProvider } from '../support/provider.js';
import { eventsOf } from '../support/runtime.js';
import { charger, charging, run, saying, start } from './rig.js';

const text = (words: string) => ({ type: 'text', text: words });
const file = (mediaType: string) => ({ type: 'file', data: 'aGk=', mediaType });

test.for([
  ['the provider rejects', 'image/png', [{ error: { status: 400, message: 'Could not process image' } }], undefined],
  ['the protocol cannot carry', 'application/zip', [], undefined],
  ['a budget cannot bound', 'application/pdf', [], { tokens: 100_000 }],
] as const)('a file that %s fails its own turn only', async ([, mediaType, failures, budget]) => {
  const { state, session, sent } = await run([...failures, 'Fine.'], { input: [text('See'), file(mediaType)], budget });
  expect(state.status).toBe('failed');
  await session.send('Never mind');
  expect((await session.settled()).output).toBe('Fine.');
  expect(sent()).toEqual(['user: See', saying('left out'), 'user: Never mind']);
});

test('blank text parts and halves of an emoji, which providers refuse, do not reach the wire', async () => {
  const half = 'ok 😀😀'.slice(0, -1);
  const { tools } = charger({ execute: () => half });
  const { sent } = await run([charging(1), 'Done.'], { protocol: 'anthropic', tools, input: [text(' '), text(half)] });
  expect(sent()).toEqual(['user: ok 😀\ufffd', 'call: charge {"cents":1}', 'result: ok 😀\ufffd']);
  await expect(start([], { input: [text('')] })).rejects.toThrow(/empty/);
});

test('a tool that says that its outcome is unknown is in doubt, and "retry" runs it again', async () => {
  const { charged, tools } = charger({
    execute: () => (charged.length > 1 ? 'ok' : Promise.reject(new PerdureError('outcome_unknown', 'Cut'))),
  });
  const { state, session, sent } = await run([charging(1), 'Done.'], { tools });
  expect([state.requests[0].kind, charged]).toEqual(['in_doubt', [1]]);
  await session.answer(state.requests[0].id, { decision: 'retry' });
  await session.settled();
  expect([charged, sent().at(-1)]).toEqual([[1, 1], 'result: ok']);
});

test('a handoff passes on the whole transcript, and holds after a restart', async () => {
  const second = await mockProvider(['Billing here.', 'Still here.']);
  const billing = agent({ name: 'billing', model: second.model(), instructions: 'You bill.' });
  const { state, restart } = await run([{ calls: [{ tool: 'transfer_to_billing' }] }], { handoffs: [billing] });
  const session = await restart();
  await session.send('Hello?');
  expect([state.output, (await session.settled()).output]).toEqual(['Billing here.', 'Still here.']);
  expect(second.requests[0].body.messages.slice(0, 2)).toMatchObject([{ content: 'You bill.' }, { content: 'Go' }]);
});

test('a fork from any event of a turn that repairs, reflects, trims and ends at a limit sends a valid transcript', async () => {
  const { tools } = charger({
    effect: 'read',
    execute: ({ cents }) => (cents === 0 ? Promise.reject(new Error('No')) : 'x'.repeat(900)),
  });
  const tooLong = { error: { status: 413 } };
  const script = [
    {},
    charging(0, 1),
    'A plan.',
    { text: 'Hm', cut: 'close' as const },
    charging(2),
    tooLong,
    charging(3),
    'Best.',
  ];
  const { state, session, sent, provider } = await run(({ index }) => script[index] ?? 'Forked.', {
    protocol: 'anthropic',
    tools,
    reflect: true,
    limits: { steps: 5 },
    atLimit: 'answer',
  });
  expect(state).toMatchObject({ stopReason: 'max_steps', output: 'Best.' });
  for (const { seq: at } of await eventsOf(session)) {
    const forks = [await session.fork({ at }), await session.fork({ at, input: 'Instead' })];
    for (const fork of forks)
      expect(await fork.settled(), `at ${at}`).toMatchObject({
        error: null,
        output: expect.stringMatching(/Forked|Best/),
      });
  }
  expect(provider.requests.length).toBeGreaterThan(state.seq);
  for (const { index } of provider.requests) expect(sent(index)[0]).toMatch(/^user/);
});
