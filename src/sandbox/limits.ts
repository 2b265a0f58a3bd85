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

export function checkLanguage(backend: string, offered: readonly Language[], language: Language): void {
  if (offered.includes(language)) return;
  throw new PerdureError('invalid_input', `The ${backend} sandbox runs ${offered.join(', ')}, but not ${language}.`);
}
