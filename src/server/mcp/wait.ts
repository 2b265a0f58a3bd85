import { z } from 'zod';
import { isOneOf } from '../../conversation/known-event.js';
import type { Session, SessionState } from '../../features/sessions/api.js';
import { isPerdureError } from '../../kernel/errors.js';
import type { ToolCall } from './tool.js';

/** Clients give up on a call after 60 seconds unless they are told otherwise. */
export const WaitSeconds = z
  .number()
  .min(0)
  .max(300)
  .describe('How long to wait for the session. It runs on afterwards.');
export const DEFAULT_WAIT_SECONDS = 25;

/** Waits until the session has settled or the time is up, reporting its events after `after` as progress. */
export async function waitFor(session: Session, call: ToolCall, seconds: number, after = 0): Promise<object> {
  // The session may have just been started, so a limit on waiting must not hide its id.
  const hold = seconds > 0 ? await call.hold?.().catch(refused) : 'refused';
  if (hold === 'refused') return view(await session.state(), call);
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), seconds * 1000);
  const signal = AbortSignal.any([over.signal, call.signal, ...(hold ? [hold.signal] : [])]);
  // Progress is a courtesy: a client that has gone must not fail the wait.
  const reporting = report(session, call, after, signal).catch(() => {});
  try {
    return view(await session.settled({ signal }), call);
  } catch (error) {
    if (!signal.aborted) throw error;
    return view(await session.state(), call);
  } finally {
    clearTimeout(timer);
    over.abort();
    await reporting;
    hold?.release();
  }
}

function refused(error: unknown): 'refused' {
  if (isPerdureError(error, 'rate_limited') || isPerdureError(error, 'closed')) return 'refused';
  throw error;
}

async function report(session: Session, { progress }: ToolCall, after: number, signal: AbortSignal): Promise<void> {
  if (!progress) return;
  for await (const event of session.events({ after, follow: true, signal })) {
    const { seq, type, data } = event;
    const detail = typeof data.tool === 'string' ? ` ${data.tool}` : '';
    if (!isOneOf(event, 'model.delta', 'model.draft')) await progress(seq, `${session.id}: ${type}${detail}`);
  }
}

/** A session's state for a model, with what it should do next. */
export function view(state: SessionState, call: ToolCall): object {
  const { id: sessionId, agent, status, output, stopReason, error, held, requests, usage } = state;
  const unfinished = status === 'running' || status === 'waiting';
  // Until a turn ends, the output is still that of the turn before.
  const rest = unfinished ? { held, next: adviceFor(state, call) } : { output, stopReason, error };
  return { sessionId, agent, status, requests, usage, ...rest };
}

function adviceFor({ held, requests }: SessionState, { answers }: ToolCall): string {
  if (requests.some(({ kind }) => kind === 'code_changed'))
    return 'It is held because its code changed. An operator must roll back, mend the code or decide, and approving may repeat an effect. Tell the user; do not start it again.';
  if (requests.length > 0 && answers) return 'It waits for answers to its requests. Use answer_request.';
  if (requests.length > 0)
    return 'It waits for a person to answer its requests, which you cannot do. Tell the user, then call get_session.';
  if (held)
    return 'It is held, and goes on by itself when the cause has gone. Tell the user, and call get_session later; do not start it again.';
  return 'It is not finished. Call get_session with waitSeconds; do not start it again.';
}
