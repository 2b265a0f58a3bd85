// The agents that the simulation runs, and the outside world that they act on and are billed by.
import { CHANGES, ledger } from './ledger.mjs';
import { LEASE_MS } from './machine.mjs';
import { agent, askPerson, scriptedModel, tool, workflow } from './product.mjs';

export const PRICE = { input: 1, output: 100 };
const USAGE = { inputTokens: 200, outputTokens: 100 };

/** The code of one process: as it was, or with `change`. */
export function definitions(world, machine, change) {
  const code = CHANGES[change];
  const { timeline } = world;
  async function take() {
    machine.calls += 1;
    await machine.sleep(timeline.chance(0.04) ? timeline.upTo(2 * LEASE_MS) : timeline.upTo(30));
    machine.calls -= 1;
  }

  /** A service that would do the same thing twice if it were asked twice. */
  async function act(name, { idempotencyKey }, onApplied) {
    const effect = world.effects.get(idempotencyKey) ?? { name, starts: 0, permits: 1, applied: 0, voided: 0 };
    world.effects.set(idempotencyKey, effect);
    const start = ++effect.starts;
    if (start > effect.permits) world.violation(`Promise 2: the unsafe call ${name} was started again without leave.`);
    await take();
    if (start <= effect.voided) throw new Error('The service had already given this call up.');
    if (++effect.applied > 1) world.violation(`Promise 2: the unsafe call ${name} took effect twice.`);
    onApplied?.();
    await take();
    return `did ${name}`;
  }

  async function reconcile({ idempotencyKey }) {
    await take();
    const effect = world.effects.get(idempotencyKey);
    world.count('reconciles');
    if (effect?.applied) return { done: true, result: `did ${effect.name}` };
    // The call has not happened, and the service now makes sure that it no longer can.
    if (effect) Object.assign(effect, { voided: effect.starts, permits: effect.permits + 1 });
    return { done: false };
  }

  const model = (script) => ({
    id: scriptedModel(async (request) => {
      checkTranscript(world, request.messages);
      if (timeline.now < world.downUntil.provider)
        throw Object.assign(new Error('Overloaded'), { statusCode: 503, responseHeaders: { 'retry-after-ms': '40' } });
      world.billUsd += (USAGE.inputTokens * PRICE.input + USAGE.outputTokens * PRICE.output) / 1e6;
      await take();
      if (timeline.chance(world.errorRate)) throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
      return { ...script(request), usage: USAGE };
    }),
    price: PRICE,
    maxOutputTokens: USAGE.outputTokens,
  });
  const calling =
    (names) =>
    ({ results }) =>
      results.length > 0
        ? { text: 'done' }
        : {
            calls: names
              .filter((_, index) => index === 0 || timeline.chance(0.6))
              .map((name) => ({ tool: name, args: { input: 'go' } })),
          };
  const options = { retry: world.outageSeconds > 0 ? undefined : { firstSeconds: 0.02 }, drift: false };

  const pay = tool({ name: 'pay', approval: true, execute: (_args, call) => act('pay', call) });
  const ship = tool({
    name: 'ship',
    timeoutSeconds: 0.6,
    execute: (_args, call) => act('ship', call),
    reconcile: (_args, call) => reconcile(call),
  });
  const look = tool({ name: 'look', effect: 'read', execute: take });
  const helper = agent({ name: 'helper', model: model(calling(['ship', 'pay'])), tools: [ship, pay], ...options });
  const expert = agent({ name: 'expert', model: model(calling(['pay', 'look'])), tools: [pay, look], ...options });
  const clerk = agent({
    name: 'clerk',
    model: model(calling(['pay', 'ship', 'look', 'helper', ...(code.expert ? ['transfer_to_expert'] : [])])),
    handoffs: code.expert ? [expert] : [],
    tools: [pay, ship, look, helper],
    ...options,
  });
  const idler = agent({
    name: 'idler',
    model: scriptedModel([{ tool: 'ask_person', args: { question: 'Well?' } }]),
    tools: [askPerson()],
  });
  const flow = workflow({
    name: 'flow',
    async run(ctx) {
      const winner = await Promise.race([
        ctx.step('quick', take, { effect: 'read' }).then(() => 'step'),
        ctx.sleep('nap', { ms: 15 }).then(() => 'sleep'),
        ctx.receive('bell').then(() => 'signal'),
      ]);
      await ctx.step(`won-by-${winner}`, (call) => act('won', call));
      await ctx.run('help', helper, 'go');
      return winner;
    },
  });
  return [clerk, flow, helper, idler, ...(code.missing ? [] : [ledger(world, code, { act, take })])];
}

/** Each reply's calls are followed at once by exactly their results, and the model is never asked to answer itself. */
export function checkTranscript(world, messages) {
  const ids = (message, type) =>
    (message?.content ?? [])
      .filter((part) => part.type === type)
      .map(({ toolCallId }) => toolCallId)
      .join();
  const valid = [...messages, undefined].every(
    (message, index) => ids(messages[index - 1], 'tool-call') === ids(message, 'tool-result'),
  );
  if (!valid || messages.at(-1).role === 'assistant')
    world.violation(`Promise 6: the model was sent ${JSON.stringify(messages)}`);
}
