import { escapeControls, paintFor, printable } from './text.js';

const writeStdout = process.stdout.write.bind(process.stdout);

/** Sends all other writers to standard error, so that a `console.log` in an agent file cannot spoil the JSON. */
export function reserveStdout(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

/** Writes to standard output as is. Users' and models' text must have been through `printable` or `oneLine`. */
export function write(text: string | Uint8Array): void {
  writeStdout(text);
}

/** A line of the command's result, on standard output. */
export function print(line = ''): void {
  write(`${line}\n`);
}

/** One value on one line, so that several make JSON Lines. */
export function printJson(value: unknown): void {
  print(escapeControls(JSON.stringify(value)));
}

/** A line for the person, on standard error, which keeps it out of pipes. */
export function note(line = ''): void {
  process.stderr.write(`${line}\n`);
}

export function warn(message: string): void {
  note(`${paintFor(process.stderr).yellow('warning:')} ${printable(message)}`);
}

/** Resolves once standard output has taken all that was written: to false if its reader has gone. */
export function flushed(): Promise<boolean> {
  return new Promise((resolve) => writeStdout('', (error) => resolve(!error)));
}
