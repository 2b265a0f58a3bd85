// A worker with one idle sandbox. With `stay` it has a busy one too, and waits to be killed; without, it just ends.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { SandboxPool } from '../../../.cache/modules/sandbox/pool.js';

// The strictest mask, which must not keep the sandbox's user from its own files.
process.umask(0o077);

const [name, directory, stay] = process.argv.slice(2);
const backend = (await import(`../../../.cache/modules/sandbox/${name}.js`))[name]({ directory });
const pool = new SandboxPool({ backend, slots: 2, warm: stay ? 0 : 1 });

const idle = await pool.acquire('idle');
console.log((await idle.sandbox.run({ language: 'shell', source: 'echo ran' })).stdout.trim());
idle.release();

if (stay) {
  const { sandbox } = await pool.acquire('busy');
  void sandbox.run({ language: 'shell', source: `sh -c ': >started; sleep 50; :' ${directory}` });
  while (!existsSync(join(sandbox.workspace, 'started'))) await setTimeout(10);
  console.log('running');
}
