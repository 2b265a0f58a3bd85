/** Why a session sleeps, which the key of its `wait.started` tells, as in `m1#backoff2`. */
export function sleepName(key: string): 'backoff' | 'rate limit' | 'sleep' {
  if (key.includes('#backoff')) return 'backoff';
  return key.includes('#rate') ? 'rate limit' : 'sleep';
}

/** In words, what a call waits for before it can have its `once` key or its units. */
export function behindText({
  once,
  sessionId,
  budget,
}: {
  once?: string;
  sessionId?: string;
  budget?: string;
}): string {
  if (once === undefined) return `the calls that hold the last units of the budget "${budget}"`;
  return `the call that has the key "${once}"${sessionId === undefined ? '' : `, in session "${sessionId}"`}`;
}
