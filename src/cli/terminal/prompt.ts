import { createInterface } from 'node:readline';
import { write } from '../output.js';

interface PromptOptions {
  /** Already typed, to be edited. */
  draft?: string;
  /** Earlier lines for the arrow keys, newest first. It is added to. */
  history?: string[];
}

/** Reads a line from the terminal. Undefined after Ctrl-D. Ctrl-C aborts `interrupt`, and rejects. */
export function prompt(
  label: string,
  interrupt: AbortController,
  { draft = '', history = [] }: PromptOptions = {},
): Promise<string | undefined> {
  const { signal } = interrupt;
  signal.throwIfAborted();
  const reader = createInterface({ input: process.stdin, output: process.stdout, prompt: label, history, signal });
  const lines: string[] = [];
  return new Promise((resolve, reject) => {
    reader.on('SIGINT', () => interrupt.abort());
    reader.on('line', (line) => {
      // Pasted lines arrive in one tick, and make one message.
      if (lines.push(line) === 1) setImmediate(() => reader.close());
    });
    reader.once('close', () => {
      if (lines.length === 0 || reader.line) write('\n');
      if (signal.aborted) reject(signal.reason);
      else resolve(lines.length > 0 ? [...lines, reader.line].join('\n').trim() : undefined);
    });
    reader.prompt();
    reader.write(draft);
  });
}
