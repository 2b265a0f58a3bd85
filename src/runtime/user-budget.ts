import { userOf } from '../kernel/served.js';
import type { SessionRow } from '../kernel/store.js';
import type { Turn } from '../kernel/turn.js';
import { budgetOfUser, followDefault } from '../store/user-budgets.js';
import { forkEffectsOf } from '../tool/fork-effects.js';
import type { Parts } from './parts.js';

/** Users are too many for each worker to keep a copy of their caps, so a session's is looked up when it starts or resumes. */
const found = new WeakMap<SessionRow, string[]>();

/** Undefined if there is nothing to look up. */
export function findUserBudget({ controls, budgets, store }: Parts, turn: Turn): Promise<void> | undefined {
  const { session } = turn;
  const user = userOf(session);
  if (user === undefined || turn.parts.rehearsing || !controls.get(session.tenant, 'users-capped')) return undefined;
  // A user does not pay for the forks and replays that operators make.
  if (forkEffectsOf(session).chat === false) return undefined;
  return turn.work(async () => {
    const capped = await turn.parts.persist(() => followDefault(budgets, store.database, session.tenant, user));
    found.set(session, capped ? [budgetOfUser(user)] : []);
  });
}

/** The budget of the session's user, if a cap binds that user. */
export function userBudgetOf(session: SessionRow): string[] {
  return found.get(session) ?? [];
}
