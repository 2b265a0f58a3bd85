import { never } from '../kernel/clock.js';
import { messageOf, reviveError, type StoredError } from '../kernel/errors.js';
import type { Answer, Event } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, misconfigured } from '../kernel/options.js';
import type { Turn } from '../kernel/turn.js';
import { type Approvable, Approval, type Facts, factsFrom } from '../tool/approval.js';
import type { Call } from '../tool/call.js';
import { denial, type Instead } from '../tool/instead.js';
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

/** Makes the gate's check of an approval's facts, for a step that rests on them. If it must ask again, it does so under `key`. */
export type StepsRecheck = (key: string) => NonNullable<NonNullable<Call['step']>['recheck']>;

type Asking = Pick<Approvable<never>, 'question' | 'approvals'>;

// Facts that were read this recently are as good as a second look.
const FRESH_MS = 1000;

/**
 * A workflow's approval, under the key by which the log knows it. `tool` is its name for people. `onApproved` is called if
 * it was given on facts.
 */
export async function runApproval(
  turn: Turn,
  { key, tool, args }: { key: string; tool: string; args: Json },
  options: ApproveOptions,
  onApproved?: (recheck: StepsRecheck) => void,
): Promise<Answer> {
  const { message = `"${tool}" needs approval.`, approvals, schema, recheck, expiry } = options;
  const read = async (given: Json): Promise<Facts | { error: StoredError }> => {
    try {
      const run = (): unknown => recheck && insideStep.run({ key: tool, turn }, recheck, toJson(given));
      return await turn.work(async () => factsFrom(turn, await run()));
    } catch (error) {
      return { error: { code: 'recheck_failed', message: `The "recheck" of "${tool}" failed: ${messageOf(error)}` } };
    }
  };
  const record = (place: string, error?: StoredError): Promise<Event> =>
    turn.parts.finish({ type: 'recheck.completed', data: { key: place, error } });
  // A replay must take the path that the first run took, whatever the facts are by then. So what ends a look is logged.
  const look = async (place: string, given: Json): Promise<Facts | undefined> => {
    let ended = turn.entry(place) && turn.parts.take(place);
    if (!ended && recheck) {
      const found = await (turn.parts.rehearsing ? never() : read(given));
      if (!('error' in found)) return found;
      ended = record(place, found.error);
    }
    const error = (await ended)?.data.error;
    if (error) throw reviveError(Object(error));
    return undefined;
  };

  const question: Asking['question'] = {
    tool,
    args,
    message,
    approver: options.approver === 'user' ? 'user' : undefined,
    expiry: expiryOf(expiry && { ...expiry, decision: expiry.decision ?? 'deny' }),
    schema: schema && compileSchema(`ctx.approve("${tool}")`, schema).json,
  };
  const approval = new Approval<never>(turn, {
    key,
    question,
    approvals,
    // A turn that has already acted on the approval keeps it.
    mayNeedMore: () => turn.parts.replay.patched(`${key}${SUBKEY}approvals${approvals}`),
    factsOf: (given, after) => look(`${key}${SUBKEY}facts-${after ?? 'first'}`, given),
  });
  for (;;) {
    const answer = await approval.decide();
    if ('stop' in answer) return never();
    const { decision, by, reason } = answer;
    const facts = decision === 'approve' ? approval.facts : undefined;
    const place = `${key}${SUBKEY}recheck-${approval.requestId}`;
    const now = facts && (await look(place, approval.args));
    if (now && now.digest !== facts?.digest) {
      approval.factsChanged(now);
      continue;
    }
    const freshUntil = now ? turn.now() + FRESH_MS : 0;
    if (now) await record(place);
    const asking = { question: { ...question, args: approval.args }, approvals };
    if (facts && recheck) onApproved?.((again) => recheckFor(turn, again, asking, { facts, freshUntil, read }));
    return { decision, by, reason, args: toJson(answer.args ?? turn.parts.recordedOr(approval.args, args)) };
  }
}

/** The step may wait long after the approval, as at a cap. If the facts change meanwhile, it asks under its own key. */
function recheckFor(
  turn: Turn,
  key: string,
  asking: Asking,
  given: { facts: Facts; freshUntil: number; read(args: Json): Promise<Facts | { error: StoredError }> },
): ReturnType<StepsRecheck> {
  const factsOf = async (args: Json): Promise<Facts | { stop: Instead }> => {
    const found = await given.read(args);
    return 'error' in found ? { stop: { instead: found } } : found;
  };
  const checkEdit = async (): Promise<{ problem: string }> => ({
    problem: 'The workflow has gone on with these arguments, so they can only be approved or denied.',
  });
  const approval = new Approval<Instead>(turn, { ...asking, key, factsOf, checkEdit });
  return async (onChange) => {
    const resumes = turn.entry(key) !== undefined && approval.requestId === undefined;
    if (!resumes) {
      if (turn.now() < given.freshUntil) return undefined;
      const before = approval.facts ?? given.facts;
      const now = await factsOf(approval.args);
      if ('stop' in now) return now.stop;
      if (now.digest === before.digest) return undefined;
      approval.factsChanged(now, before);
    }
    onChange();
    const answer = await approval.decide();
    if ('stop' in answer) return answer.stop;
    return answer.decision === 'approve' ? 'approved again' : denial(answer);
  };
}
