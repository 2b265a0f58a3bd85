import type { ReactNode } from 'react';
import { relative } from '../data/format';
import { signal, useSignal } from '../data/signal';

const ticks = signal(0);
setInterval(() => ticks.set(ticks.get() + 1), 30_000);

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export function Time({ at }: { at: number }): ReactNode {
  useSignal(ticks);
  return <time title={FULL.format(at)}>{relative(at, Date.now())}</time>;
}
