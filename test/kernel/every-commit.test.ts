import { agent, tool } from 'perdure';
import { crashAtEveryCommit, type Scenario, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { onEachStore } from '../support/stores.js';

/** Parallel calls of every effect, then a call that needs approval. A person settles doubts by looking at the ledger. */
function upgrade(doubts: Set<string>): Scenario {
  const ledger: string[] = [];
  const reservations = new Set<string>();
  const book = (name: string) => () => {
    ledger.push(name);
    return `${name} ok`;
  };
  const tools = [
    tool({ name: 'look', effect: 'read', execute: () => 'look ok' }),
    tool({
      name: 'reserve',
      effect: 'idempotent',
      execute: (_args, call) => reservations.add(call.idempotencyKey) && 'reserve ok',
    }),
    tool({ name: 'email', execute: book('email') }),
    tool({
      name: 'ship',
      execute: book('ship'),
      reconcile: () => ({ done: ledger.includes('ship'), result: 'ship ok' }),
    }),
    tool({ name: 'charge', approval: true, execute: book('charge') }),
  ];
  const model = scriptedModel([
    { calls: ['look', 'reserve', 'email'].map((name) => ({ tool: name })) },
    ({ results }) => ({ text: results.join(), calls: [{ tool: 'charge' }, { tool: 'ship' }] }),
    ({ results }) => results.join(),
  ]);
  let approvals = 0;
  return {
    agent: agent({ name: 'support', model, tools }),
    input: 'Upgrade me',
    answer({ kind, tool: name }) {
      if (kind === 'approval') {
        expect(ledger).not.toContain('charge');
        approvals += 1;
        return { decision: 'approve' };
      }
      const happened = ledger.includes(String(name));
      doubts.add(`${name} ${happened ? 'happened' : 'did not happen'}`);
      return happened ? { decision: 'done', result: `${name} ok` } : { decision: 'retry' };
    },
    async check({ state, events, session }) {
      expect(state).toMatchObject({ status: 'completed', output: 'charge ok,ship ok', requests: [] });
      expect([ledger.toSorted(), reservations.size, approvals]).toEqual([['charge', 'email', 'ship'], 1, 1]);
      expect((await session.steps())[1].text).toBe('look ok,reserve ok,email ok');
      expect(events.map(({ seq }) => seq)).toEqual(events.map((_, n) => n + 1));
      expect(events.filter(({ type }) => type === 'tool.completed')).toHaveLength(5);
    },
  };
}

onEachStore('a crash at every commit', (newDb) => {
  test('parallel calls, an approval and unsafe tools end with each effect once', { timeout: 180_000 }, async () => {
    const doubts = new Set<string>();
    await crashAtEveryCommit(() => upgrade(doubts), { db: newDb });
    expect([...doubts].toSorted()).toEqual([
      'charge did not happen',
      'charge happened',
      'email did not happen',
      'email happened',
    ]);
  });
});
