import { chainHash } from '../../src/kernel/ids.js';

/** An export of one session that was made up, with a sound hash chain. */
export function forged(session: object, events: { type: string; data: object }[] = [], rest: object[] = []) {
  let head = '';
  const log = events.map(({ type, data }, index) => {
    head = chainHash(head, { seq: index + 1, type, time: 1, data: JSON.stringify(data) });
    return { record: 'event', seq: index + 1, type, time: 1, data, hash: head };
  });
  const summary = { usage: { steps: 0, inputTokens: 0, outputTokens: 0, usd: 0 } };
  const names = { record: 'session', uid: 'a'.repeat(25), id: 'x', agent: 'clerk', parent: null, lineage: [] };
  const state = { seq: log.length, head, status: 'completed', summary, wakeAt: null, createdAt: 1, updatedAt: 1 };
  const lines = [
    { record: 'header', format: 'perdure', version: 1 },
    { ...names, settings: { inherited: {}, own: {} }, ...state, ...session },
    ...log,
    ...rest,
  ];
  return [...lines, { record: 'end', lines: lines.length }].map((line) => `${JSON.stringify(line)}\n`);
}

/** Exports that hold a retry, in each of the places where one can be. */
export const RETRIED = {
  event: forged({}, [{ type: 'turn.retried', data: { turn: 1, voids: [] } }]),
  mail: forged({}, [], [{ record: 'mail', id: 'r', kind: 'retry', at: 1, body: { kind: 'retry' } }]),
};
