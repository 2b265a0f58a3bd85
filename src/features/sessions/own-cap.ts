import { isPerdureError } from '../../kernel/errors.js';
import type { NewSession } from '../../kernel/store.js';
import type { Core } from '../../runtime/core.js';
import type { Caps } from '../../store/budgets.js';
import { pairKey } from '../../store/database.js';
import { acceptCaps } from '../budgets/caps.js';
import { type Creation, isIdTaken } from './create.js';

/** Gives `session` a budget of its own, and stores it with `create`. A start that loses its id, or whose agent is off, leaves none. */
export async function withOwnCap(
  { store, budgets }: Core,
  session: NewSession,
  caps: Caps,
  create: () => Promise<Creation>,
): Promise<Creation> {
  const { tenant, uid, id } = session;
  const name = `session:${uid}`;
  session.settings.inherited.budgets = [name];
  const drop = (): Promise<unknown> =>
    store.database.transaction((sql) => sql.all('delete from perdure.budgets where key = ?', [pairKey(tenant, name)]));
  // The cap goes in first, so that the session is never without it.
  if (!(await store.find(tenant, id))) await budgets.set(tenant, name, acceptCaps(caps));
  const creation = await create().catch(async (error) => {
    // After any other failure the session may have been stored all the same.
    if (isIdTaken(error) || isPerdureError(error, 'forbidden')) await drop();
    throw error;
  });
  if (!creation.created) await drop();
  return creation;
}
