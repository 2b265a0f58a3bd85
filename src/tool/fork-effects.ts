import { isRecord } from '../kernel/json.js';
import type { NewSession } from '../kernel/store.js';

/** What a fork does about calls that change the world: ask first, reuse its parent's results, or just run them. */
export type ForkEffects = 'ask' | 'recorded' | 'live';

/** Kept in a fork's inherited settings as `fork`, so that it binds the fork's children too. */
export type ForkRule = { effects: ForkEffects /** The parent's `uid`. */; source?: string; at?: number };

export function forkEffectsOf({ settings }: Pick<NewSession, 'settings'>): ForkRule {
  const { fork } = settings.inherited;
  if (!isRecord(fork)) return { effects: 'live' };
  const effects = fork.effects === 'live' || fork.effects === 'recorded' ? fork.effects : 'ask';
  return { effects, source: String(fork.source), at: Number(fork.at) };
}
