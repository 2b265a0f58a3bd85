import { readdirSync, readFileSync, statSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';

export interface Usage {
  memoryBytes: number;
  /** Of files that were deleted but are still open, which no walk of the workspace finds. */
  unlinkedBytes: number;
  threads: number;
}

const FILES_PER_TICK = 500;

/** Sums over folders of procfs. `workspace` tells files on disk from those in memory. */
export async function usageOf(processes: readonly string[], workspace: string): Promise<Usage> {
  const usage = { memoryBytes: 0, unlinkedBytes: 0, threads: 0 };
  const disk = statSync(workspace).dev;
  const counted = new Set<string>();
  let seen = 0;
  for (const folder of processes) {
    const status = unlessGone(() => readFileSync(`${folder}/status`, 'latin1')) ?? '';
    const field = (name: string): number => Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(status)?.[1] ?? 0);
    usage.memoryBytes += (field('RssAnon') + field('RssShmem') + field('VmSwap')) * 1024;
    usage.threads += field('Threads');
    for (const descriptor of unlessGone(() => readdirSync(`${folder}/fd`)) ?? []) {
      if (++seen % FILES_PER_TICK === 0) await setImmediate();
      const file = unlessGone(() => statSync(`${folder}/fd/${descriptor}`));
      if (!file?.isFile() || file.nlink > 0 || counted.has(`${file.dev}:${file.ino}`)) continue;
      counted.add(`${file.dev}:${file.ino}`);
      usage[file.dev === disk ? 'unlinkedBytes' : 'memoryBytes'] += file.blocks * 512;
    }
  }
  return usage;
}

/** A process can end at any moment, and its entries with it. */
function unlessGone<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
