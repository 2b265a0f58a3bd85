import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { TestContext } from 'vitest';
import { need } from '../support/needs.js';

export const AGENTS = join(import.meta.dirname, 'agents');
const FULL = process.env.PERDURE_TEST_PYTHON ?? resolve(import.meta.dirname, '../../python/.venv/bin/python');
const BARE = existsSync(FULL) ? FULL : 'python3';
const hasBare = spawnSync(BARE, ['-c', 'import sys; sys.exit(sys.version_info < (3, 11))']).status === 0;

export const QUIET = {
  LANGSMITH_TRACING: 'false',
  OTEL_SDK_DISABLED: 'true',
  DO_NOT_TRACK: '1',
  GOOGLE_GENAI_USE_VERTEXAI: 'false',
  PYTHONWARNINGS: 'ignore',
};

export function needPython(context: TestContext) {
  need(context, hasBare, 'Python 3.11 or later is not installed');
  return BARE;
}

export function needFrameworks(context: TestContext) {
  need(context, existsSync(FULL), 'python/.venv is absent: see docs/python.md');
  return FULL;
}

/** What the agents have noted in `dir`. */
export function effectsIn(dir: string) {
  const path = join(dir, 'effects');
  return existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
}

/** A process whose parent has died may stay a zombie, if nothing reaps it. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
