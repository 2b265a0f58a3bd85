/** Why a session sleeps, which the key of its `wait.started` tells, as in `m1#backoff2`. */
export function sleepName(key: string): 'backoff' | 'rate limit' | 'sleep' {
  if (key.includes('#backoff')) return 'backoff';
  return key.includes('#rate') ? 'rate limit' : 'sleep';
}
