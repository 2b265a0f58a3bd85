import { never } from '../kernel/clock.js';
import { messageOf, reviveError, type StoredError } from '../kernel/errors.js';
import type { Answer, Event } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, misconfigured } from '../kernel/options.js';
import type { Turn } from '../kernel/turn.js';
import { Approval, type Facts, factsFrom } from '../tool/approval.js';
import { compileSchema, type SchemaLike } from '../tool/schema.js';
import { APPROVERS, type Approver, checkApprovals, checkExpiry, expiryOf } from '../tool/tool.js';
import { insideStep } from './gated-step.js';
import { checkText, type Was } from './verbs.js';

export interface ApproveOptions {
  message?: string;
  /** With `user`, the session's user may answer, without edits. By default only operators may. */
  approver?: Approver;
  /** How many different people must approve. Default 1. */
  approvals?: number;
  /** The shape of `args`. An edit that does not fit its JSON Schema, or has a key that it lacks, is refused. */
  schema?: SchemaLike;
  /** The facts that the approval rests on. If they are different when the answer comes, a person is asked again. */
  recheck?(args: unknown): unknown;
  expiry?: { seconds: number; decision?: 'approve' | 'deny'; reason?: string };
  was?: Was;
}

export function checkApproveOptions(subject: string, options: ApproveOptions): void {
  checkKeys(subject, options, ['message', 'approver', 'approvals', 'schema', 'recheck', 'expiry', 'was']);
  const { message, approver, approvals, recheck, expiry } = options;
  checkChoice(subject, 'approver', approver, APPROVERS);
  checkText(subject, { message });
  checkExpiry(subject, expiry, 'decision');
  checkChoice(subject, 'expiry.decision', expiry?.decision, ['approve', 'deny']);
  checkApprovals(subject, approvals, expiry);
  if (recheck !== undefined && typeof recheck !== 'function')
    throw misconfigured(subject, '"recheck" must be a function, as in () => statusOf(order).');
}

/** A workflow's approval, under the key by which the log knows it. `tool` is its name for people. */
export async function runApproval(
  turn: Turn,
  { key, tool, args }: { key: string; tool: string; args: Json },
  options: ApproveOptions,
): Promise<Answer> {
  const { message = `"${tool}" needs approval.`, approvals, schema, recheck, expiry } = options;
  const record = (place: string, error?: StoredError): Promise<Event> =>
    turn.parts.finish({ type: 'recheck.completed', data: { key: place, error } });
  const throwIfFailed = ({ data: { error } }: Event): void => {
    if (error) throw reviveError(Object(error));
  };
  // A replay must take the path that the first run took, whatever the facts are by then. So what ends a look is logged.
  const look = async (place: string, given: Json): Promise<Facts | undefined> => {
    const recorded = turn.entry(place) && turn.parts.take(place);
    if (recorded) return void throwIfFailed(await recorded);
    if (!recheck) return undefined;
    if (turn.parts.rehearsing) return never();
    try {
      const run = (): unknown => insideStep.run({ key: tool, turn }, recheck, toJson(given));
      return await turn.work(async () => factsFrom(turn, await run()));
    } catch (error) {
      const failure = { code: 'recheck_failed', message: `The "recheck" of "${tool}" failed: ${messageOf(error)}` };
      return void throwIfFailed(await record(place, failure));
    }
  };
  const afterRequest = (): string => `${key}${SUBKEY}recheck-${approval.requestId ?? 'first'}`;

  const approval: Approval<never> = new Approval(turn, {
    key,
    question: {
      tool,
      args,
      message,
      approver: options.approver === 'user' ? 'user' : undefined,
      expiry: expiryOf(expiry && { ...expiry, decision: expiry.decision ?? 'deny' }),
      schema: schema && compileSchema(`ctx.approve("${tool}")`, schema).json,
    },
    approvals,
    replays: true,
    factsOf: (given, after) => look(`${key}${SUBKEY}facts-${after ?? 'first'}`, given),
  });
  for (;;) {
    const answer = await approval.decide();
    if ('stop' in answer) return never();
    const { decision, by, reason } = answer;
    const now = decision === 'approve' && approval.facts ? await look(afterRequest(), approval.args) : undefined;
    if (now && now.digest !== approval.facts?.digest) {
      approval.factsChanged(now);
      continue;
    }
    if (now) await record(afterRequest());
    return { decision, by, reason, args: toJson(answer.args ?? turn.parts.recordedOr(approval.args, args)) };
  }
}
