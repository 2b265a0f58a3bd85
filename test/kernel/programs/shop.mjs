import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

export const ORDERS = ['charge 1', 'email 1', 'charge 2', 'email 2'];

export const readLedger = (path) => readFileSync(path, 'utf8').split('\n').slice(0, -1);

/** An agent whose every effect is a line in a file. `at` is called just before and just after each. */
export function shop(ledger, at = () => {}) {
  const lineOf = (name, { n }, { sessionId }) => `${sessionId} ${name} ${n}`;
  const effect = (name) => async (args, call) => {
    await setTimeout(2);
    call.signal.throwIfAborted();
    at('before');
    appendFileSync(ledger, `${lineOf(name, args, call)}\n`);
    at('after');
    return 'ok';
  };
  const reconcile = (args, call) => ({ done: readLedger(ledger).includes(lineOf('charge', args, call)), result: 'ok' });
  const both = (n) => ({ calls: ['charge', 'email'].map((name) => ({ tool: name, args: { n } })) });
  return agent({
    name: 'shop',
    model: scriptedModel([both(1), both(2), ({ results }) => results.join()]),
    tools: [
      tool({ name: 'charge', execute: effect('charge'), reconcile }),
      tool({ name: 'email', execute: effect('email') }),
    ],
  });
}
