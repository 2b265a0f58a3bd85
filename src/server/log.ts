import { type Logger, pino } from 'pino';
import type { Secrets } from '../runtime/secrets.js';
import type { LogOptions } from './options.js';

/** JSON lines. Each is scrubbed whole on its way out, so no field can carry a secret past. */
export function createLogger(secrets: Secrets, { level = 'info', write = toStandardError }: LogOptions = {}): Logger {
  return pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    { write: (line) => write(secrets.scrubJson(line)) },
  );
}

function toStandardError(line: string): void {
  process.stderr.write(line);
}
