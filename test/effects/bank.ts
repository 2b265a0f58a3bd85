import { agent, PerdureError, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { eventsOf, openRuntime } from '../support/runtime.js';

/** An agent that asks for the refunds in its input, all in one reply, and answers with the results that it was shown. */
export function clerk(options = {}, agentOptions = {}) {
  const ledger: { order: string; cents: number }[] = [];
  const bank = {
    ledger,
    /** Runs before each payment, and may hold it up or throw. */
    before: (_args, _call): unknown => undefined,
    /** The next payments go through, but their replies are lost. */
    lose: 0,
  };
  const refund = tool({
    name: 'refund',
    input: z.object({ order: z.string(), cents: z.number() }),
    once: ({ order }) => `refund:${order}`,
    async execute(args, call) {
      await bank.before(args, call);
      ledger.push(args);
      if (bank.lose-- > 0) throw new PerdureError('outcome_unknown', 'The connection dropped.');
      return { receipt: ledger.length };
    },
    ...options,
  });
  const model = scriptedModel(({ input, messages, results }) =>
    messages.at(-1)?.role === 'tool'
      ? results.join(' | ')
      : { calls: JSON.parse(input).map((args) => ({ tool: 'refund', args })) },
  );
  return Object.assign(bank, { refund, agent: agent({ name: 'clerk', model, tools: [refund], ...agentOptions }) });
}

/** The clerk's input for refunds such as `A:500`. */
export function orders(...refunds: string[]) {
  return JSON.stringify(refunds.map((each) => ({ order: each.split(':')[0], cents: Number(each.split(':')[1] ?? 1) })));
}

export async function openClerk(db: string | undefined, options = {}, runtimeOptions = {}) {
  const bank = clerk(options);
  const runtime = await openRuntime({ db, agents: [bank.agent], ...runtimeOptions });
  const start = (refunds: string | string[], startOptions = {}) =>
    runtime.start('clerk', orders(...[refunds].flat()), startOptions);
  const run = async (refunds: string | string[], startOptions = {}) => (await start(refunds, startOptions)).settled();
  return { bank, ledger: bank.ledger, runtime, start, run };
}

export const SPENDS = { spends: ({ cents }) => ({ refunds: cents }) };

export async function outcomesOf(session, type = 'tool.completed') {
  return (await eventsOf(session, type)).map(({ data }) => data);
}

/** Answers the session's only request, and waits for what follows. */
export async function decide(session, answer) {
  const { requests } = await session.settled();
  if (requests.length !== 1) throw new Error(`${requests.length} requests are open.`);
  await session.answer(requests[0].id, answer);
  return session.settled();
}
