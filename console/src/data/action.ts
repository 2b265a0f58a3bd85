import { useState } from 'react';
import { refresh } from './query';

export interface Action {
  busy: boolean;
  error: unknown;
  /** Never rejects: a failure becomes `error`. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error });
    }
    refresh();
  }
  return { busy: state.busy, error: state.error, run };
}
