import { PerdureError } from '../../kernel/errors.js';
import type { Answer, Request } from '../../kernel/events.js';
import { isRecord, toJson } from '../../kernel/json.js';
import { answerMail, DECISIONS } from '../../kernel/request.js';
import type { SessionRow } from '../../kernel/store.js';
import { redactionsFor } from '../../runtime/guards.js';
import type { Parts } from '../../runtime/parts.js';
import { STAGES, type Stage } from '../../tool/reach.js';
import { type Redaction, redact, redactText } from '../../tool/redact.js';
import { acceptText, acceptValue, invalid, isStorable } from '../accept.js';
import { chatIdOf } from '../chat/branches.js';
import type { TenantScope } from '../operation.js';
import { stateFor } from '../sessions/state.js';
import { checkUsersAnswer } from '../users/shown.js';
import { checkApprover, checkEdit } from './approvals.js';

/** Answers a request of this session or, if it is a root, of any session in its tree. Only the first answer is used. */
export async function deliverAnswer(
  scope: TenantScope,
  session: SessionRow,
  requestId: string,
  answer: Answer,
): Promise<void> {
  const { core, user } = scope;
  const id = user ? chatIdOf(session) : session.id;
  const { catalog, store } = core;
  const found = isStorable(requestId) ? await catalog.request(session.root, requestId) : undefined;
  if (!found || (session.depth > 0 && found.uid !== session.uid)) {
    const open = (await stateFor(scope, session)).requests.map((each) => each.id);
    throw new PerdureError(
      'not_found',
      `Session "${id}" has no request "${requestId}". ${open.length > 0 ? `Open now: ${open.join(', ')}.` : 'None is open.'}`,
    );
  }
  const { request, uid, key, turn } = found;
  if (user) checkUsersAnswer(request, answer);
  const refused = (what: string): PerdureError =>
    new PerdureError('conflict', `Request ${request.id} of session "${id}" ${what}, so this answer was not used.`);
  if (!found.open) throw refused('has already been answered or closed');
  const asker = uid === session.uid ? session : ((await catalog.byUid(uid)) ?? session);
  const accepted = acceptAnswer(core, request, answer);
  checkApprover(request, accepted);
  await checkEdit(found, accepted, core.registry.find(asker.harness));
  const clean = redactAnswer(redactionsFor(core, asker), request, accepted);
  const mail = answerMail({ id: request.id, key, turn }, clean);
  if (request.expiresAt !== undefined && request.expiresAt <= (await catalog.now())) throw refused('has expired');
  if ((await store.deliver(uid, mail)) !== 'delivered') throw refused('has already been answered or closed');
}

export function acceptAnswer(parts: Parts, { id, kind }: Request, answer: unknown): Answer {
  const given = acceptValue(parts, answer);
  const allowed = DECISIONS[kind];
  const decision = allowed.find((each) => isRecord(given) && each === given.decision);
  if (!decision || !isRecord(given))
    throw invalid(`Request ${id} is of kind ${kind}, so its decision must be one of ${allowed.join(', ')}.`);
  const extra = {
    approve: kind === 'approval' ? 'args' : undefined,
    done: 'result',
    reply: 'value',
    deny: undefined,
    failed: undefined,
    retry: undefined,
  }[decision];
  // A misspelt "args" must not approve the unedited call.
  const stray = Object.keys(given).find((field) => !['decision', 'reason', 'by', extra].includes(field));
  if (stray !== undefined)
    throw invalid(
      `An answer of "${decision}" takes no "${stray}".${extra ? ` It may have "${extra}" and "reason".` : ''}`,
    );
  if (decision === 'reply' && given.value === undefined)
    throw invalid(`Request ${id} is a question, so its reply needs a "value".`);
  const { args, result, value } = given;
  return {
    decision,
    args,
    result,
    value,
    reason: acceptText(parts, 'reason', given.reason),
    by: acceptText(parts, 'by', given.by),
  };
}

function redactAnswer(rules: readonly Redaction[], request: Request, answer: Answer): Answer {
  if (rules.length === 0) return answer;
  const clean = (value: unknown, stage: Stage): unknown =>
    value === undefined ? undefined : redact(rules, toJson(value) ?? null, stage, request.tool ?? undefined);
  // A guardrail's request names its stage, as in `{ output: … }`.
  const [only, ...others] = isRecord(request.args) ? Object.keys(request.args) : [];
  const stage = STAGES.find((each) => each === only && others.length === 0);
  const args = stage ? clean(answer.args, stage) : answer.args;
  return {
    ...answer,
    args: stage && request.tool === null ? args : clean(args, 'arguments'),
    result: clean(answer.result, 'result'),
    value: clean(answer.value, 'result'),
    reason: answer.reason && redactText(rules, answer.reason, 'input'),
  };
}
