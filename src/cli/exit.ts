import { CommanderError } from 'commander';
import { type ErrorCode, isPerdureError, messageOf } from '../kernel/errors.js';
import type { Status } from '../kernel/events.js';
import type { Globals } from './flags.js';
import { flushed, note, printJson } from './output.js';
import { paintFor, printable } from './text.js';

/** An action that does not throw sets `process.exitCode` to one of these, or leaves it at 0. */
export const EXIT = { completed: 0, failed: 1, usage: 2, waiting: 3, stopped: 4, interrupted: 130 } as const;

const CALLERS_MISTAKES: readonly ErrorCode[] = [
  'invalid_input',
  'invalid_config',
  'limit_exceeded',
  'not_found',
  'conflict',
  'busy',
  'unauthorized',
  'missing_key',
  'missing_package',
];

export function exitStatusOf(status: Status): number {
  if (status === 'running') return EXIT.interrupted;
  return status === 'cancelled' ? EXIT.failed : EXIT[status];
}

/** Tells the person what went wrong, and gives the exit status for it. */
export function report(error: unknown, { json }: Pick<Globals, 'json'>): number {
  if (error instanceof CommanderError) return reportUsage(error, json);
  const paint = paintFor(process.stderr);
  const code = isPerdureError(error) ? error.code : undefined;
  const message = messageOf(error)
    .replace(/^There is no session ".*"\.$/, '$& To list them: perdure ls')
    .replace(/^(This server needs a key\.).*/, '$1 Set PERDURE_KEY.');
  note(`${paint.red('error:')} ${printable(message)}`);
  if (process.env.PERDURE_DEBUG) note(printable(stackOf(error)));
  else if (!code) note(paint.dim('Set PERDURE_DEBUG=1 to see where it was thrown.'));
  if (json) printJson({ error: { code: code ?? 'unexpected', message } });
  return code && CALLERS_MISTAKES.includes(code) ? EXIT.usage : EXIT.failed;
}

/** Ends the process once its output is out, whatever timers and sockets an agent file has left open. */
export async function exit(status: number): Promise<never> {
  await Promise.all([flushed(), new Promise((resolve) => process.stderr.write('', resolve))]);
  process.exit(status);
}

/** Commander has already printed its own message, or the help. */
function reportUsage({ exitCode, code, message }: CommanderError, json: boolean | undefined): number {
  if (exitCode === 0) return EXIT.completed;
  const cause = code === 'commander.help' ? 'A command is missing.' : message.replace(/^error: /, '');
  if (json) printJson({ error: { code: 'invalid_input', message: cause } });
  return EXIT.usage;
}

function stackOf(error: unknown): string {
  if (!(error instanceof Error)) return '';
  return error.cause instanceof Error ? `${error.stack}\nCaused by ${error.cause.stack}` : (error.stack ?? '');
}
