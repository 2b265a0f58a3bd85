import { PerdureError } from '../kernel/errors.js';
import type { SessionRow } from '../kernel/store.js';
import { requireUpgrade } from '../store/format.js';
import { withInheritedSummary } from './fork.js';
import type { Parts } from './parts.js';

/** Asks for a session's failed turn to be carried on. Its next worker reopens the turn. */
export async function retryTurn(parts: Parts, row: SessionRow, by: string | undefined): Promise<void> {
  const { store, catalog } = parts;
  const { uid, id, status, seq, depth, root, summary } = await withInheritedSummary(parts, row);
  const refuse = (why: string): PerdureError =>
    new PerdureError('conflict', `Session "${id}" cannot be retried: ${why}`);
  if (status !== 'failed') throw refuse(`it is ${status}, and only a turn that has failed can be.`);
  if (depth > 0) {
    const top = (await catalog.byUid(root))?.id;
    throw refuse(`it is a child, and has reported its failure. If that failed "${top}", retry that instead.`);
  }
  if (summary.compensated) throw refuse('the steps of its turn have been undone. Send its input again for a new turn.');
  await requireUpgrade(store.database, 'Retrying a failed turn');
  // The same id for the same failure, so that two who ask at once retry it once.
  const delivery = await store.deliver(uid, { id: `retry:${seq}`, body: { kind: 'retry', by } }, { ifIdle: true });
  if (delivery === 'busy') throw refuse('it has begun another turn.');
  if (delivery === 'missing') throw new PerdureError('not_found', `There is no session "${id}".`);
}
