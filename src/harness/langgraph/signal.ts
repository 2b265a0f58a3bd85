/**
 * Follows the signal that LangChain gives a tool, which holds its node's timeout and its caller's abort. Two aborts are
 * not followed. When the turn leaves this worker, the gate decides what becomes of a running call. And the tool's own
 * timeout starts anew, since a wait for approval is no part of it.
 */
export function ownSignal(
  given: AbortSignal | undefined,
  turn: AbortSignal,
  timeoutMs: number | undefined,
): { signal: AbortSignal; release(): void } {
  const controller = new AbortController();
  const timeout = timeoutMs === undefined ? undefined : AbortSignal.timeout(timeoutMs);
  function follow(): void {
    if (timeout?.aborted) controller.abort(timeout.reason);
    if (!given?.aborted || turn.aborted) return;
    if (!timeout || given.reason?.name !== 'TimeoutError') controller.abort(given.reason);
  }
  function release(): void {
    for (const source of [given, timeout]) source?.removeEventListener('abort', follow);
  }
  follow();
  for (const source of [given, timeout]) source?.addEventListener('abort', follow);
  return { signal: controller.signal, release };
}
