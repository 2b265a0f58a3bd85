import { isDeepStrictEqual } from 'node:util';
import type { HarnessTurn, Json, Outcome, StoredError } from '../adapter.js';
import { keyOf, type Outside } from './reply.js';

interface Action {
  key: string;
  /** What rules, policies and the off switch know it by. */
  name: string;
  args: Json;
  /** Unless a rule says otherwise. */
  approval: boolean;
  /** Throws to refuse it after all. */
  check?(): void;
}

/** Puts something that an outside agent is to do through the tool gate. Resolves to the reason if it may not. */
export async function permit(turn: HarnessTurn<Outside>, action: Action): Promise<StoredError | undefined> {
  const { name, args, approval } = action;
  const outcome = await turn.tool({
    key: keyOf(turn.state, action.key),
    name,
    args,
    rule: { effect: 'idempotent', approval },
    run(given) {
      action.check?.();
      // The agent would act on its own arguments, which are not the ones that were approved.
      if (!isDeepStrictEqual(given, args))
        throw new Error(
          `The arguments of "${name}" cannot be changed, so it was refused. Approve it as it is, or deny it.`,
        );
      return 'Allowed.';
    },
  });
  return refusalIn(name, outcome);
}

/** Why a call that has been through the gate lets nothing happen, if it does not. */
export function refusalIn(name: string, { error, settledBy }: Outcome): StoredError | undefined {
  if (error || settledBy === undefined) return error;
  return { code: 'denied', message: `"${name}" was not allowed: a ${settledBy} cannot stand in for an outside agent.` };
}

/** Ends the turn unless the agent may be given its input. */
export async function permitTurn(turn: HarnessTurn<Outside>, subject: string, name: string): Promise<void> {
  const check = (): void => checkUnbudgeted(turn, subject);
  const error = await permit(turn, { key: 'permit', name, args: { input: turn.input }, approval: false, check });
  if (error) await fail(turn, error);
}

/**
 * No budget can allow work whose cost has no bound. Check inside the call that permits the work, so that a budget which
 * is set later does not strand work that has begun.
 */
export function checkUnbudgeted(turn: HarnessTurn<Outside>, subject: string): void {
  const message = `${subject} spends out of Perdure's reach, so a budget cannot allow it. Run it without one.`;
  if (turn.budgeted) throw Object.assign(new Error(message), { code: 'unbounded' });
}

export function fail(turn: HarnessTurn<Outside>, error: StoredError): Promise<never> {
  return turn.end({ status: 'failed', stopReason: 'error', error });
}
