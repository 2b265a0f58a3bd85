import { PerdureError } from '../../kernel/errors.js';
import { ChildCompleted, ChildStarted, type Event, TurnCompensating, TurnEnded } from '../../kernel/events.js';
import { lastTurnOf, planRetry } from '../../kernel/retry.js';
import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import { requireUpgrade } from '../../store/schema/format.js';
import { withInheritedSummary } from '../forks/fork.js';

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
  const undone = await undoneChild(parts, row);
  if (undone !== undefined)
    throw refuse(
      `its child "${undone}" undoes its steps when it fails or is cancelled. Send the input again for a new turn.`,
    );
  await requireUpgrade(store.database, 'Retrying a failed turn');
  // The same id for the same failure, so that two who ask at once retry it once.
  const delivery = await store.deliver(uid, { id: `retry:${seq}`, body: { kind: 'retry', by } }, { ifIdle: true });
  if (delivery === 'busy') throw refuse('it has begun another turn.');
  if (delivery === 'missing') throw new PerdureError('not_found', `There is no session "${id}".`);
}

/** The id of a descendant that a retry would have to reopen, but that has undone its steps or is about to. */
async function undoneChild(parts: Parts, row: SessionRow): Promise<string | undefined> {
  const turn = await lastTurnOf(parts.store, row);
  // One whose turn is still open has its parent's cancel in its inbox.
  const ended = turn.some(TurnEnded.is);
  if (turn.some((event) => TurnCompensating.is(event) || (!ended && event.data.compensates))) return row.id;
  const { children } = ended ? planRetry(turn, true, row.lineage.at(-1)?.seq ?? 0) : { children: openChildren(turn) };
  for (const { uid } of children) {
    const child = await parts.catalog.byUid(uid);
    const undone = child && (await undoneChild(parts, child));
    if (undone) return undone;
  }
  return undefined;
}

function openChildren(turn: readonly Event[]): { uid: string }[] {
  const reported = new Set(turn.flatMap((event) => (ChildCompleted.is(event) ? event.data.key : [])));
  return turn.flatMap((event) =>
    ChildStarted.is(event) && !event.data.detached && !reported.has(event.data.key) ? event.data : [],
  );
}
