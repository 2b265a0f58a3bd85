import { spawn } from 'node:child_process';
import { setTimeout as pause } from 'node:timers/promises';

export interface RunOptions {
  input?: string;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** Runs a program to its end and gives its standard output. A failure carries all that it printed. */
export function run([program = '', ...args]: string[], { input, ...options }: RunOptions = {}) {
  return new Promise<string>((resolve, reject) => {
    const child = spawn(program, args, options);
    let stdout = '';
    let stderr = '';
    child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    // A program that exits without reading its input is judged by its exit status.
    child.stdin.on('error', () => {}).end(input);
    child.on('error', reject).on('close', (status) => {
      if (status === 0) resolve(stdout);
      else reject(new Error(`${[program, ...args].join(' ')} exited with ${status}\n${stdout}${stderr}`));
    });
  });
}

/** Asks until the answer is truthy. A cluster converges, so an error counts as "not yet" until the time is up. */
export async function until<T>(what: string, ask: () => T | Promise<T>, timeoutMs = 180_000) {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  while (Date.now() < deadline) {
    try {
      const answer = await ask();
      if (answer) return answer;
    } catch (error) {
      cause = error;
    }
    await pause(500);
  }
  throw new Error(`Gave up waiting for ${what}`, { cause });
}
