import { finished } from 'node:stream/promises';
import type { Command, Language, LimitName, SandboxSpec } from '../backend.js';
import { MOUNT } from '../workspace/tree.js';
import type { Execution } from './api.js';

const SOURCE = '/tmp/.source';
const STARTS: Record<Language, string> = {
  shell: `"$(command -v bash || echo sh)" ${SOURCE} </dev/null`,
  python: `python3 -u - <${SOURCE}`,
  javascript: `node - <${SOURCE}`,
};

// The job comes by standard input, since arguments end up in the API server's audit log. What it leaves running would
// hold the output open.
export const RUN_JOB =
  'cat >/tmp/.job && { sh /tmp/.job 2>&3; } 3>&2 2>/dev/null; status=$?; kill -9 -1 2>/dev/null; exit $status';

/** Shells disagree on the flag for processes, and count a file's size in blocks of 512 bytes. */
export function jobOf({ language, source }: Command, { limits, env }: SandboxSpec): string {
  const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  // The workspace's top folder is root's, which git would otherwise distrust.
  const git = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'safe.directory', GIT_CONFIG_VALUE_0: MOUNT };
  const variables = Object.entries({ HOME: '/tmp', LANG: 'C.UTF-8', PYTHONDONTWRITEBYTECODE: '1', ...git, ...env });
  return [
    `printf %s ${quote(source)} >${SOURCE} && cd ${MOUNT} || exit`,
    `unset $(env | sed -n 's/^\\(KUBERNETES_[A-Z0-9_]*\\)=.*/\\1/p') _`,
    `ulimit -c 0; ulimit -d ${(2 * limits.memoryMb + 512) * 1024}; ulimit -f ${limits.diskMb * 2048 + 8}`,
    `{ ulimit -u ${limits.processes + 4} || ulimit -p ${limits.processes + 4}; } 2>/dev/null`,
    ...variables.map(([name, value]) => `export ${name}=${quote(value)}`),
    `exec ${STARTS[language]}`,
  ].join('\n');
}

/** Nothing watches a Pod from outside, so a limit that the kernel enforced shows only in what the program said. */
export function refusalIn(stderr: string): LimitName | undefined {
  const last = stderr.slice(-4096);
  if (/fork.*Resource temporarily|Cannot fork|can't start new thread|EAGAIN|BlockingIOError/.test(last))
    return 'processes';
  return /^MemoryError|out of memory|allocat\w+ (memory|failed)|bad_alloc/m.test(last) ? 'memory' : undefined;
}

/** Keeps the first `mostBytes` of both streams together. */
export function capture(
  execution: Execution,
  mostBytes: number,
): { ended: Promise<number | 'output'>; text(): { stdout: string; stderr: string } } {
  const parts: Record<'stdout' | 'stderr', Buffer[]> = { stdout: [], stderr: [] };
  let bytes = 0;
  const full = new Promise<'output'>((resolve) => {
    for (const name of ['stdout', 'stderr'] as const) {
      execution[name].on('data', (part: Buffer) => {
        if (bytes < mostBytes) parts[name].push(part.subarray(0, mostBytes - bytes));
        bytes += part.length;
        if (bytes > mostBytes) resolve('output');
      });
    }
  });
  const drained = Promise.all([execution.ended, finished(execution.stdout), finished(execution.stderr)]);
  return {
    ended: Promise.race([full, drained.then(([status]) => status)]),
    text: () => ({ stdout: Buffer.concat(parts.stdout).toString(), stderr: Buffer.concat(parts.stderr).toString() }),
  };
}
