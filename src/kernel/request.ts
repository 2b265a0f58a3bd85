import { never } from './clock.js';
import { EXPIRY } from './effects.js';
import type { Environment } from './environment.js';
import {
  type Answer,
  type Decision,
  type Event,
  type Fields,
  type NewEvent,
  type Request,
  RequestAnswered,
  type RequestExpiry,
  type RequestKind,
  RequestOpened,
} from './events.js';
import type { Journal } from './journal.js';
import type { Json } from './json.js';
import type { Lease } from './lease.js';
import type { Scope } from './scope.js';
import type { Mail } from './store.js';
import type { Trigger } from './strands.js';

/** The answers that each kind of request takes. */
export const DECISIONS: Record<RequestKind, readonly Decision[]> = {
  approval: ['approve', 'deny'],
  in_doubt: ['done', 'failed', 'retry'],
  question: ['reply'],
  budget: ['retry', 'deny'],
  code_changed: ['retry', 'approve', 'deny'],
};

export interface Question {
  kind: RequestKind;
  tool?: string;
  args: Json;
  message: string;
  expiry?: RequestExpiry;
  /** The session's user may give this approval. */
  approver?: 'user';
  /** @internal */
  repeat?: 'only' | 'also';
  /** @internal The page must run the tool. */
  client?: true;
  /** @internal More fields of the request, as the tool gate's own requests have. */
  more?: Pick<Request, 'approvals' | 'approvedBy' | 'facts' | 'factsBefore'> & { noted?: Fields };
  /** @internal The JSON Schema that an edit must fit. It is kept with the open request, and not in the log. */
  schema?: object;
}

/** The mail that answers a request. Its id and `answers` make sure that only the first answer counts. */
export function answerMail(request: { id: string; key: string; turn: number }, answer: Answer): Mail {
  const { id, key, turn } = request;
  return { id: `answer:${id}`, answers: id, body: { kind: 'event', turn, ...RequestAnswered({ key, id, ...answer }) } };
}

/** Asks a person, and releases the worker until the answer comes. Undefined if the request is closed unanswered. */
export async function request(scope: Scope, key: string, question: Question): Promise<Answer | undefined> {
  scope.useKey(key);
  const entry = scope.entry(key);
  const { environment, lease, writer } = scope;
  const opened = entry?.intent ?? scope.append(requestOpened(environment, lease, writer.journal, key, question));
  if (!opened) return never();
  if (question.schema && !entry?.intent) Object.assign(writer.draft.opened.at(-1) ?? {}, { schema: question.schema });
  const outcome = await (entry?.outcome
    ? scope.strands.deliver(entry.outcome)
    : scope.strands.wait(key, { on: 'person', trigger: expiryTrigger(scope, key, opened) }));
  return RequestAnswered.is(outcome) ? outcome.data : undefined;
}

/** Answers a request of this session on no one's behalf, unless a person got there first. */
export function answerOwn(scope: Scope, key: string, answer: Answer): void {
  const opened = scope.entry(key)?.intent;
  if (!opened || !RequestOpened.is(opened) || scope.strands.fenced) return;
  // It goes through the inbox like any answer, so that it competes for the same claim.
  const mail = answerMail({ id: opened.data.id, key, turn: scope.turn }, answer);
  scope.writer.draft.sends.push({ to: scope.lease.uid, mail });
}

export function requestOpened(
  environment: Environment,
  lease: Lease,
  journal: Journal,
  key: string,
  question: Question,
): NewEvent {
  const { kind, tool, args, message, approver, repeat, client, more } = question;
  const given = question.expiry ?? environment.expiry?.(kind);
  // Silence is not one of the people who must approve, and does not accept facts that have changed.
  const needsPerson = more?.approvals !== undefined || more?.factsBefore !== undefined;
  const expiry = needsPerson && given?.answer.decision === 'approve' ? undefined : given;
  const { session } = lease;
  // A root shows its children's requests beside its own, so a child's ids carry its mark.
  const id = `r${journal.requests + 1}${session.root === session.uid ? '' : `-${session.uid.slice(-10)}`}`;
  const ending = expiry && { expiresAt: lease.now() + expiry.ms, onExpiry: expiry.answer };
  const marks = {
    ...(approver && { approver }),
    ...(repeat && { repeat }),
    ...(client && { client }),
    ...more,
    ...ending,
  };
  return RequestOpened({ key, id, sessionId: session.id, kind, tool: tool ?? null, args, message, ...marks });
}

function expiryTrigger(scope: Scope, key: string, opened: Event): Trigger | undefined {
  if (!RequestOpened.is(opened) || scope.passive) return undefined;
  const { expiresAt, onExpiry } = opened.data;
  if (!onExpiry) return undefined;
  return {
    at: () => expiresAt,
    fire: () => answerOwn(scope, key, { by: EXPIRY, reason: 'No one answered in time.', ...onExpiry }),
  };
}
