import { isRecord } from '../kernel/json.js';
import type { NewSession } from '../kernel/store.js';
import type { Turn } from '../kernel/turn.js';

/** What a fork does about calls that change the world: ask first, reuse its parent's results, or just run them. */
export type ForkEffects = 'ask' | 'recorded' | 'live';

/** Kept in a fork's inherited settings as `fork`, so that it binds the fork's children too. */
export type ForkRule = {
  effects: ForkEffects;
  /** The parent's `uid`. */
  source?: string;
  at?: number;
  /** It is a branch of a chat, and no operator's experiment. */
  chat?: boolean;
};

export function forkEffectsOf({ settings }: Pick<NewSession, 'settings'>): ForkRule {
  const { fork } = settings.inherited;
  if (!isRecord(fork)) return { effects: 'live' };
  const effects = fork.effects === 'live' || fork.effects === 'recorded' ? fork.effects : 'ask';
  return { effects, source: String(fork.source), at: Number(fork.at), chat: fork.chat === true };
}

/** The inherited setting of the children of a turn that `isRedone`. */
export const REDONE = { redone: true };

/**
 * Whether this turn takes the place of turns that had effects, as after a chat's edit. A call that they made too gets
 * their result, and any other call with an effect is put to the user first. Later turns run as usual.
 */
export function isRedone({ session: { settings }, number }: Pick<Turn, 'session' | 'number'>): boolean {
  return settings.own.redoneTurn === number || settings.inherited.redone === true;
}
