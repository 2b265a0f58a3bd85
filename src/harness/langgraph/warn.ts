const given = new Set<string>();

/** For a difference from the framework's own behaviour that harms only some programs, and so must not stop the others. */
export function warnOnce(message: string): void {
  if (given.has(message)) return;
  given.add(message);
  process.emitWarning(message);
}
