import { useEffect, useEffectEvent, useState } from 'react';
import { visible } from './connection';
import { signal } from './signal';

export interface Query<Data> {
  /** The last answer, which stays through a later error. */
  data?: Data;
  error?: unknown;
}

const refreshes = signal(0);

/** Has every query on the page ask again. */
export function refresh(): void {
  refreshes.set(refreshes.get() + 1);
}

/** Loads when `key` changes, after each action, and every `pollMs` while the page is seen. One load runs at a time. */
export function useQuery<Data>(key: string, load: () => Promise<Data>, pollMs?: number): Query<Data> {
  const [state, setState] = useState<Query<Data> & { key: string }>();
  const loadLatest = useEffectEvent(load);
  useEffect(() => {
    const run = { ended: false, busy: false, again: false, timer: 0 };
    async function ask(): Promise<void> {
      run.again = run.busy;
      if (run.busy || run.ended) return;
      run.busy = true;
      clearTimeout(run.timer);
      const outcome = await loadLatest().then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ error }),
      );
      run.busy = false;
      if (run.ended) return;
      setState((before) => ({ ...(before?.key === key && before), ...outcome, key }));
      if (run.again) void ask();
      else if (pollMs && visible.get()) run.timer = window.setTimeout(ask, pollMs);
    }
    void ask();
    const stops = [refreshes.subscribe(ask), visible.subscribe(() => visible.get() && pollMs && ask())];
    return () => {
      run.ended = true;
      clearTimeout(run.timer);
      for (const stop of stops) stop();
    };
  }, [key, pollMs]);
  return state?.key === key ? state : {};
}
