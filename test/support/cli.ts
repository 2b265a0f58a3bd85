/**
 * Runs the built command line (`node scripts/build.mjs`) in a child process.
 *
 *   const { perdure } = project({ 'agent.ts': source });
 *   const { status, json } = await perdure('run', 'agent.ts', 'Hello', '--json');
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { tempDir } from './stores.js';

export const CLI = resolve(import.meta.dirname, '../../dist/cli/main.js');

export interface CliOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  /** Standard input. With null it stays open, for `child.stdin`. */
  input?: string | Uint8Array | null;
}

/** Starts a program, which is killed when the test ends. It inherits no keys or settings. */
export function startProcess(program: string, args: string[], { cwd, env, input = '' }: CliOptions = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(PERDURE|OPENAI|ANTHROPIC|GEMINI|GOOGLE|OLLAMA)_|_COLOR$/.test(name),
  );
  const child = spawn(program, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const done = once(child, 'close').then(([status, signal]) => ({
    status,
    signal,
    ...output,
    /** Standard output, parsed. */
    json: () => JSON.parse(output.stdout),
    jsonLines: () => output.stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : [])),
  }));

  /** Waits until either stream has shown the pattern. */
  async function shown(pattern: RegExp) {
    for (
      let ended = false;
      ;
      ended = await Promise.race([once(child, 'output').then(() => false), done.then(Boolean)])
    ) {
      const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
      if (match) return match;
      if (ended) throw new Error(`It ended without showing ${pattern}:\n${output.stdout}\n${output.stderr}`);
    }
  }
  return { child, output, done, shown };
}

export function startCli(args: string[], options: CliOptions = {}) {
  return startProcess(process.execPath, [CLI, ...args], options);
}

export function runCli(args: string[], options: CliOptions = {}) {
  return startCli(args, options).done;
}

/** A temporary folder that holds `files` and no node_modules, with the command line to run in it. */
export function project(files: Record<string, string | Uint8Array> = {}, env: CliOptions['env'] = {}) {
  const dir = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return {
    dir,
    perdure: (...args: string[]) => runCli(args, { cwd: dir, env }),
    start: (...args: string[]) => startCli(args, { cwd: dir, env }),
  };
}
