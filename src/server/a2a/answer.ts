import type { Message } from '@a2a-js/sdk';
import { UnsupportedOperationError } from '@a2a-js/sdk/errors';
import type { TaskView } from '../../features/a2a/task.js';
import { invalid } from '../../features/accept.js';
import { acceptAnswer } from '../../features/inbox/answer.js';
import { checkUsersAnswer } from '../../features/users/shown.js';
import { isPerdureError } from '../../kernel/errors.js';
import type { Request } from '../../kernel/events.js';
import { isRecord, type Json } from '../../kernel/json.js';
import { DECISIONS } from '../../kernel/request.js';
import { fromParts } from '../../net/a2a-parts.js';
import type { Tasks } from './tasks.js';

/** Answers the request that a message to an existing task is meant for. */
export async function answerTask(tasks: Tasks, message: Message): Promise<TaskView> {
  const { answers } = tasks.records;
  const view = await tasks.find(message.taskId);
  const { tenant, uid } = view.row;
  if (message.contextId && message.contextId !== view.record.contextId)
    throw invalid(`The task belongs to the context "${view.record.contextId}", not to the one that the message names.`);

  const key = `${uid}/answer/${view.record.key}/${tasks.keyOf(message)}`;
  const bound = await answers.get(tenant, key);
  const request = bound ? view.requests.get(bound.requestId) : requestFor(view, message);
  if (!request) return view;
  const answer = acceptAnswer(tasks.core, request, { ...answerOf(request, fromParts(message.parts)), by: tasks.by });
  if (tasks.tenant.scope.user) checkUsersAnswer(request, answer);
  const fresh = !bound && (await answers.add(tenant, key, { requestId: request.id, messageId: message.messageId }));
  // A copy of this message got there first, and its choice of request stands.
  if (!bound && !fresh) return answerTask(tasks, message);
  try {
    await tasks.tenant.session(view.row.id).answer(request.id, answer);
  } catch (error) {
    if (!isPerdureError(error, 'conflict')) throw error;
    if (fresh) {
      // The tie stays, so that a repeat cannot answer a later request, but it no longer claims this one.
      await answers.put(tenant, key, { requestId: '', messageId: message.messageId });
      throw error;
    }
  }
  return view.catchUp();
}

/** The request that the message names, or the only one that is open. Nothing is guessed. */
function requestFor({ ending, requests }: TaskView, { parts, metadata }: Message): Request {
  if (ending)
    throw new UnsupportedOperationError('The task has ended. To go on, send its "contextId" with no "taskId".');
  const open = [...requests.values()];
  const [first] = open;
  if (!first) throw new UnsupportedOperationError('The task is at work, and waits for no input.');
  const said = fromParts(parts);
  const inText = typeof said === 'string' ? /^\s*(r\d+(?:-\w+)?):/.exec(said)?.[1] : undefined;
  const named: unknown = metadata?.requestId ?? (isRecord(said) ? said.requestId : inText);
  if (named === undefined && open.length === 1) return first;
  const found = open.find(({ id }) => id === named);
  if (found) return found;
  const problem =
    named === undefined ? 'Several requests are open' : `The request ${JSON.stringify(named)} is not open`;
  throw invalid(`${problem}. Name one of ${open.map(({ id }) => id).join(', ')}, as in "${first.id}: ANSWER".`);
}

/** A question takes any value. Other requests take only a decision, so that "no, do not approve" approves nothing. */
function answerOf({ id, kind }: Request, said: Json): object {
  const value = typeof said === 'string' ? said.replace(new RegExp(`^\\s*${id}:\\s*`), '') : said;
  if (isRecord(value) && (kind !== 'question' || value.decision === 'reply' || 'requestId' in value)) {
    const { requestId: _requestId, ...answer } = value;
    return kind === 'question' ? { decision: 'reply', ...answer } : answer;
  }
  if (kind === 'question') return { decision: 'reply', value };
  const decision = DECISIONS[kind].find((word) => typeof value === 'string' && word === value.trim().toLowerCase());
  if (decision) return { decision };
  throw invalid(`Request ${id} is still open. Answer with just one of these words: ${DECISIONS[kind].join(', ')}.`);
}
