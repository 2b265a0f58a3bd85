// What the role `user` may see and do in its own sessions.
import type { Shown } from '../../definition/for-users.js';
import { PerdureError, type StoredError } from '../../kernel/errors.js';
import type { Answer, Request } from '../../kernel/events.js';
import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import { matchesAny } from '../../tool/glob.js';

/** Whether the role `user` may make a call, on its own sessions: always, or if the agent's `forUsers` shows this. */
export type UsersRule = true | 'costs' | 'traces';

/** An error's own words may name models, hosts and rules. */
export const FAILED: StoredError = { code: 'error', message: 'The agent could not finish its reply.' };

/** What the session's agent shows its users. If it no longer serves any, they keep the bare conversation. */
export function shownIn({ roster }: Parts, { harness }: SessionRow): Shown {
  const shown = roster.find(harness)?.forUsers ?? { reasoning: false };
  return shown.traces ? { tools: true, reasoning: true, costs: true, traces: true } : shown;
}

export function showsTool({ tools = false }: Shown, name: string): boolean {
  return typeof tools === 'boolean' ? tools : matchesAny(tools, name);
}

/** `session` is the user's own, if the call names one. */
export function checkUserMay(parts: Parts, rule: UsersRule | undefined, session: SessionRow | undefined): void {
  if (rule === true || (rule && session && shownIn(parts, session)[rule])) return;
  const unless = rule ? `, unless the agent has "forUsers: { ${rule}: true }"` : '';
  throw new PerdureError('forbidden', `The role user may not do this${unless}.`);
}

export function isUsersToAnswer({ kind, approver }: Request): boolean {
  return kind === 'question' || (kind === 'approval' && approver === 'user');
}

/** Whether a chat puts the request to its page, and does not only show that it waits. */
export function isPagesToAnswer(request: Request, isUser: boolean): boolean {
  return isUser ? isUsersToAnswer(request) : request.kind === 'approval' || request.kind === 'question';
}

export function checkUsersAnswer(request: Request, { args }: Pick<Answer, 'args'>): void {
  if (!isUsersToAnswer(request))
    throw new PerdureError('forbidden', `Request ${request.id} is for an operator to answer.`);
  if (args !== undefined)
    throw new PerdureError('forbidden', 'The role user may approve a call or deny it, but not change its "args".');
}

/** A request as the user of the session `sessionId` sees it. Of one that is for operators, that is only that it waits. */
export function requestForUser(request: Request, sessionId: string, shown: Shown): Request {
  const { id, kind, tool, repeat } = request;
  if (!isUsersToAnswer(request))
    return { id, sessionId, kind, tool: null, args: null, message: 'This waits for a member of staff.' };
  // The tool's author did not ask for this approval, and so has not chosen to show the arguments.
  return { ...request, sessionId, ...(repeat === 'only' && !showsTool(shown, tool ?? '') && { args: null }) };
}
