// One run of a tool. A tool also acts through its context, so that is logged around its result, for a replay to do too.
import type { Context } from '@google/adk';
import { isRecord } from '../adapter.js';
import type { CredentialRequest, Credentials } from './credentials.js';

type Args = Record<string, unknown>;

/** The logged form. A result with nothing to add is logged as it is. */
export interface Attempt {
  result?: unknown;
  $actions?: Record<string, unknown>;
  /** The tool asks for a confirmation, with `hint` and `payload` if it gave its own. */
  $confirm?: true;
  hint?: string;
  payload?: unknown;
  $credential?: CredentialRequest;
  /** With a request: the arguments that it ran with. */
  args?: Args;
}

const MARKS = ['$actions', '$confirm', '$credential'];
// What `requireConfirmation` says is meant for the author of a client, and not for the person who decides.
const STOCK_HINT = /^Please approve or reject the tool call \S+\(\) by responding with a FunctionResponse/;

function isMarked(value: unknown): value is Attempt {
  return isRecord(value) && MARKS.some((mark) => mark in value);
}

export function readAttempt(logged: unknown): Attempt {
  return isMarked(logged) ? logged : { result: logged };
}

/** The tool stopped to ask, or it reported a failure in one of the two forms that ADK's manual gives. */
export function tookNoEffect(logged: unknown): boolean {
  const { $confirm, $credential, result } = readAttempt(logged);
  if ($confirm || $credential) return true;
  return isRecord(result) && (result.status === 'error' || (Object.keys(result).length === 1 && Boolean(result.error)));
}

/** Gives what is to be logged. */
export async function attempt(
  credentials: Credentials,
  context: Context,
  args: Args,
  execute: () => Promise<unknown>,
): Promise<unknown> {
  const { actions } = context;
  let result = await execute();
  let [wanted] = Object.values(actions.requestedAuthConfigs);
  if (wanted && (await credentials.supply(wanted, context))) {
    withdrawRequests(context);
    result = await execute();
    [wanted] = Object.values(actions.requestedAuthConfigs);
  }
  const [confirmation] = Object.values(actions.requestedToolConfirmations);
  if (wanted || confirmation) withdrawRequests(context);

  const $credential = wanted && credentials.requestFor(wanted);
  const $actions = actionsOf(credentials, context);
  if ($credential) return { $credential, args, $actions };
  if (confirmation) {
    const hint = STOCK_HINT.test(confirmation.hint) ? '' : confirmation.hint;
    return credentials.redact({
      $confirm: true,
      hint: hint || undefined,
      payload: confirmation.payload,
      args,
      $actions,
    });
  }
  result = credentials.redact(result);
  // Data from outside must not pass for one of the marks.
  return $actions || isMarked(result) ? { result, $actions: $actions ?? {} } : result;
}

/** The adapter asks in ADK's place, so ADK must not end its run. */
export function withdrawRequests({ actions }: Context): void {
  actions.requestedAuthConfigs = {};
  actions.requestedToolConfirmations = {};
  actions.skipSummarization = undefined;
}

export function actionsOf(credentials: Credentials, context: Context): Attempt['$actions'] {
  const { requestedAuthConfigs: _auth, requestedToolConfirmations: _confirmations, ...actions } = context.actions;
  const stateDelta = credentials.loggableState(actions.stateDelta);
  const { endInvocation } = context.invocationContext;
  const taken = Object.entries({ ...actions, stateDelta, endInvocation }).filter(([, value]) =>
    isRecord(value) ? Object.keys(value).length > 0 : value,
  );
  return taken.length > 0 ? Object.fromEntries(taken) : undefined;
}

export function applyActions(context: Context, logged: unknown): void {
  if (!isRecord(logged)) return;
  const { stateDelta, endInvocation, ...actions } = logged;
  if (isRecord(stateDelta)) context.state.update(stateDelta);
  if (endInvocation) context.invocationContext.endInvocation = true;
  Object.assign(context.actions, actions);
}
