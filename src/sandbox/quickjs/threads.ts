import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { inPackage } from '../../kernel/package.js';
import { KILLED, MB, within } from '../limits.js';
import type { Job, Report } from './job.js';

/** A thread cannot load TypeScript, so this names the built file, whether it is read from `src` or from `dist`. */
const ENTRY = 'dist/sandbox/quickjs/thread.js';
/** The engine stops itself at the deadline, and keeps the output. Only a long built-in call needs ending from outside. */
const GRACE_MS = 500;
const IDLE_MS = 10_000;
/** An engine's memory is freed only when it is collected, or its thread ends. */
const RETIRE_BYTES = 64 * MB;

/** Threads are reused, since one takes far longer to start than an engine. A job sees nothing of the one before. */
const idle = new Map<Worker, NodeJS.Timeout>();

/** Runs a job on a thread of its own. Once this settles, the job has stopped for good. */
export async function runInThread(job: Job, signal: AbortSignal): Promise<Report> {
  const thread = takeIdle() ?? (await startThread());
  let reusable = false;
  try {
    signal.throwIfAborted();
    const answer: Promise<Report[]> = once(thread, 'message');
    thread.postMessage(job);
    const end = await within(job.limits.timeoutSeconds * 1000 + GRACE_MS, answer, signal);
    signal.throwIfAborted();
    const [report] = typeof end === 'string' ? [] : end;
    reusable = report !== undefined && report.memoryBytes < RETIRE_BYTES;
    return report ?? { exitCode: KILLED, stdout: '', stderr: '', limit: 'time', memoryBytes: 0 };
  } finally {
    if (reusable) keep(thread);
    else await thread.terminate();
  }
}

async function startThread(): Promise<Worker> {
  const entry = inPackage(ENTRY, 'The QuickJS sandbox');
  const thread = new Worker(entry, { env: {}, execArgv: [], resourceLimits: { stackSizeMb: 16 } });
  thread.on('error', () => idle.delete(thread));
  await once(thread, 'message');
  return thread;
}

function takeIdle(): Worker | undefined {
  const [thread, timer] = [...idle].at(-1) ?? [];
  clearTimeout(timer);
  if (thread) idle.delete(thread);
  thread?.ref();
  return thread;
}

function keep(thread: Worker): void {
  thread.unref();
  idle.set(thread, setTimeout(() => idle.delete(thread) && thread.terminate(), IDLE_MS).unref());
}
