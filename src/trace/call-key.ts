import { rootKey, SUBKEY } from '../kernel/journal.js';

/** The key of the call that `key` belongs to. The undoing of a step is a call of its own, with its own waits. */
export function callKeyOf(key: string): string {
  const [root, next] = key.split(SUBKEY);
  return next === 'undo' ? `${root}${SUBKEY}${next}` : rootKey(key);
}
