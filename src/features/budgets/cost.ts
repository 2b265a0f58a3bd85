import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import { type Cost, CostFold } from '../../trace/cost.js';
import { ownEvents, subtreeOf } from '../sessions/own-events.js';

/** Read from the logs themselves, so it holds children that are under way or were cancelled. */
export async function costOf(parts: Parts, top: SessionRow): Promise<Cost> {
  const fold = new CostFold();
  for (const session of await subtreeOf(parts, top))
    for await (const event of ownEvents(parts, session)) fold.add(session.harness, event);
  return fold.result();
}
