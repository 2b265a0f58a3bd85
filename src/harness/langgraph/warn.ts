import type { HarnessTurn } from '../adapter.js';

const given = new Set<string>();

/** For a difference from the framework's own behaviour that harms only some programs, and so must not stop the others. */
export function warnOnce(message: string): void {
  if (given.has(message)) return;
  given.add(message);
  process.emitWarning(message);
}

/** A node that runs again may make a call with new content, which cannot be told from a call that it never made before. */
export function warnIfChanged(turn: HarnessTurn<unknown>, key: string, what: string): void {
  turn.onReplaced(key, () =>
    warnOnce(
      `${what}, when its node ran again after a wait or a crash. So the earlier call may have been repeated. If the node makes a time or a random value, make it in an earlier node, and keep it in the state.`,
    ),
  );
}
