/**
 * Runs one agent twice, in its framework alone and adapted, and compares what the provider was sent, what the tools
 * did and what came out. The adapted run moves to a new runtime, with a newly built agent, at each wait and between turns.
 */
import { expect } from 'vitest';
import { scripted } from '../harness/scripted.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';

/**
 * - `script`: the provider's replies, as for `mockProvider`.
 * - `make({ url, act })`: builds the agent. `act(...values)` records an effect.
 * - `bare(made, inputs)`: runs it as its framework's guide does, and gives a list of outputs, one for each input. A turn
 *   that fails gives `FAILED`.
 * - `adapt(made)`: gives the definition, named `agent`.
 * - `answer(request)`: the answer to each request. By default it approves.
 * - `waits`: how many requests the adapted run must open.
 * - `normalise(body)`: takes out of a request what differs between any two runs, such as random ids.
 * - `unordered`: the effects and requests may come in any order, since some run at once.
 */
export async function sideBySide(scenario) {
  const { script, inputs, bare, waits = 1, normalise = (body) => body, unordered = false } = scenario;
  const observe = async (run) => {
    const provider = await scripted(script);
    const effects: unknown[] = [];
    const make = () => scenario.make({ url: provider.url, act: (...values) => void effects.push(values) });
    const ran = await run(make);
    const requests = provider.requests.map(({ path, body }) => ({ path, body: normalise(body) }));
    const order = (list) =>
      unordered ? list.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b))) : list;
    return { ...ran, effects: order(effects), requests: order(requests) };
  };
  const original = await observe(async (make) => ({ outputs: await bare(await make(), inputs) }));
  const adapted = await observe((make) => runAdapted(scenario, make));

  expect(adapted.outputs, adapted.errors.map(({ message }) => message).join('\n')).toEqual(original.outputs);
  expect(adapted.effects).toEqual(original.effects);
  expect(adapted.requests).toEqual(original.requests);
  expect(adapted.asked).toHaveLength(waits);
  return adapted;
}

export const FAILED = Symbol('the turn failed');

async function runAdapted({ inputs, adapt, answer = () => ({ decision: 'approve' }) }, make) {
  const db = sqliteDb();
  const open = async () => openRuntime({ db, agents: [adapt(await make())] });
  let runtime = await open();
  let session = await runtime.start('agent', inputs[0]);
  const restart = async () => {
    await runtime.close();
    runtime = await open();
    session = await runtime.session(session.id);
  };

  const [outputs, errors, asked] = [[], [], []];
  for (const [index, input] of inputs.entries()) {
    if (index > 0) {
      await restart();
      await session.send(input);
    }
    let state = await session.settled();
    while (state.status === 'waiting') {
      const [request] = state.requests;
      asked.push(request);
      await restart();
      await session.answer(request.id, await answer(request));
      state = await session.settled();
    }
    outputs.push(state.status === 'completed' ? state.output : FAILED);
    if (state.error) errors.push(state.error);
  }
  return { outputs, errors, asked, session };
}
