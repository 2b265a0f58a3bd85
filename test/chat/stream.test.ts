import * as ai from 'ai';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { uiMessageOf } from '../../src/features/chat/ui-messages.js';
import { ChatView } from '../../src/features/chat/view.js';
import { UiStream } from '../../src/server/chat/ui-stream.js';
import { gist, sdkOf, shop } from '../support/chat.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';

const pause = () => new Promise((resolve) => setTimeout(resolve, 60));

/** A real log with drafts, a failed attempt, a takeover in mid-reply, approvals of each kind and a tool in the page. */
async function eventfulLog() {
  const hung = latch();
  let attempts = 0;
  async function* script({ results }) {
    const attempt = ++attempts;
    yield* [{ reasoning: `Thought ${attempt}.` }, `Words ${attempt}`];
    if (!results) yield { tool: 'lookup', args: { order: 1000 }, between: pause() };
    await pause();
    if (attempt === 1) throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    if (attempt === 3) await new Promise(() => hung.open());
    yield ' end.';
    if (!results) for (const tool of ['cancel', 'refund', 'locate']) yield { tool, args: { order: 1 } };
  }
  const agents = [shop({ script }).support];
  const first = await openRuntime({ agents });
  const session = await first.start('support', 'Hi', { id: 's', user: 'ann' });
  const answers = {
    cancel: { decision: 'deny' },
    refund: { decision: 'approve' },
    locate: { decision: 'reply', value: 'Oslo' },
  };
  for (const { id, tool } of (await session.settled()).requests) await session.answer(id, answers[tool]);
  await hung.opened;
  await first.close({ graceSeconds: 0 });
  const again = (await openRuntime({ agents, db: first.core.options.db })).session('s');
  await again.settled();
  return eventsOf(again);
}

test('however a stream is batched and whoever reads it, the page ends with what the history has', async (context) => {
  const sdk = await sdkOf(context, 7);
  const events = await eventfulLog();
  async function pageAfter(chunks, message?) {
    let last = message;
    for await (last of sdk.readUIMessageStream({
      message,
      stream: ReadableStream.from(chunks),
      terminateOnError: true,
    }));
    return last;
  }
  const facts = ({ parts }) =>
    parts.map(({ type, text, state, input, output, data }) => ({ type, text, state, input, output, data }));

  const cuts = fc.array(fc.boolean(), { minLength: events.length, maxLength: events.length });
  const viewers = fc.constantFrom(undefined, {}, { tools: true, reasoning: false });
  const property = fc.asyncProperty(cuts, viewers, async (flushes, shown) => {
    const view = new ChatView(shown);
    const chunks = [];
    let stream: UiStream | undefined;
    for (const [index, event] of events.entries()) {
      view.apply(event);
      stream ??= new UiStream(view.replies[0]);
      if (flushes[index] || index === events.length - 1) chunks.push(...structuredClone(stream.next()));
    }
    const history = uiMessageOf(view.replies[0]);
    const page = await pageAfter([...chunks, ...stream.finish(true)]);
    expect(facts(page)).toEqual(facts(history));
    await ai.validateUIMessages({ messages: [history] });
    expect(gist([page])[0].match(/Words \d/g)).toEqual(['Words 2', 'Words 4']);
  });
  await fc.assert(property, { seed: 17, numRuns: 40 });
});
