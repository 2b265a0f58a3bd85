import { PerdureError } from '../kernel/errors.js';
import type { Command, CommandResult, Language, LimitName, SandboxLimits } from './backend.js';

export const MB = 1024 * 1024;
/** The exit code of a process that was killed. */
export const KILLED = 137;

export const DEFAULT_LIMITS: SandboxLimits = {
  timeoutSeconds: 60,
  memoryMb: 1024,
  processes: 256,
  diskMb: 512,
  outputBytes: 1_000_000,
};

/** The sandbox's limits, with the command's own timeout if that is shorter. */
export function limitsFor({ timeoutSeconds = Infinity }: Command, limits: SandboxLimits): SandboxLimits {
  return { ...limits, timeoutSeconds: Math.min(timeoutSeconds, limits.timeoutSeconds) };
}

export function exceeded(limit: LimitName, limits: SandboxLimits): NonNullable<CommandResult['exceeded']> {
  const problems: Record<LimitName, string> = {
    time: `it ran for more than ${limits.timeoutSeconds} seconds. Do less at a time`,
    memory: `it needed more than ${limits.memoryMb} MB of memory. Work on smaller pieces`,
    processes: `it needed more than ${limits.processes} processes and threads. Start fewer at once`,
    disk: `the workspace passed ${limits.diskMb} MB. Delete what is not needed`,
    output: `it printed more than ${limits.outputBytes} bytes. Print less, or write to a file`,
  };
  return { limit, message: `The command was stopped: ${problems[limit]}.` };
}

export function sandboxGone(reason: string): PerdureError {
  return new PerdureError('closed', `The sandbox is gone: ${reason}.`);
}

/** Throws unless a sandbox in this state can run the command now. */
export function checkCommand(
  { language, source, timeoutSeconds = 1, signal }: Command,
  sandbox: { name: string; languages: readonly Language[]; alive: boolean; busy: boolean },
): void {
  const { name, languages, alive, busy } = sandbox;
  if (!languages.includes(language))
    throw new PerdureError('invalid_input', `The ${name} sandbox runs ${languages.join(', ')}, but not ${language}.`);
  if (typeof source !== 'string' || !(timeoutSeconds > 0))
    throw new PerdureError('invalid_input', 'A command needs text as its source, and a timeout above 0.');
  if (!alive) throw sandboxGone('it was destroyed, or has died');
  if (busy) throw new PerdureError('busy', 'The sandbox is running another command. Wait for that one first.');
  signal?.throwIfAborted();
}

/** What `work` gives, unless time runs out or `signal` aborts first. It does not stop the work. */
export function within<Value>(
  ms: number,
  work: Promise<Value>,
  signal?: AbortSignal,
): Promise<Value | 'time' | 'aborted'> {
  let tidy = (): void => {};
  const cut = new Promise<'time' | 'aborted'>((resolve) => {
    const abort = (): void => resolve('aborted');
    const timer = setTimeout(resolve, ms, 'time');
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    tidy = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    };
  });
  return Promise.race([work, cut]).finally(tidy);
}
