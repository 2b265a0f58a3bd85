// Kills the coder in the middle of a command, resumes it in another process, and forks it twice. It needs bubblewrap
// and Python.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createRuntime } from 'perdure';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const AGENT = 'examples/coder/agent.ts';
const SESSION = `coder-${Date.now().toString(36)}`;
const DB = process.env.PERDURE_DB || '.perdure/demo.db';
const BRANCHES = { strict: 'Make an empty list raise an error.', lenient: 'Make an empty list give None.' };

// The workers keep their sandboxes here, so that the demo can see a command change a file.
const scratch = mkdtempSync(join(tmpdir(), 'perdure-coder-'));
chmodSync(scratch, 0o711);
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }));

function start(...args: string[]): ChildProcess {
  console.log(`\n$ perdure ${args.map((word) => (word.includes(' ') ? `'${word}'` : word)).join(' ')}`);
  // The short lease only saves waiting: a dead worker keeps its sessions until its lease runs out.
  const env = { PERDURE_LEASE_MS: '2000', ...process.env, TMPDIR: scratch };
  return spawn(process.execPath, [CLI, ...args, '--db', DB], { env, stdio: ['ignore', 'inherit', 'inherit'] });
}

function isChangeNoted(): boolean {
  const { size } = statSync('examples/coder/project/CHANGES.txt');
  return readdirSync(scratch).some((sandbox) => {
    const now = statSync(join(scratch, sandbox, 'workspace/CHANGES.txt'), { throwIfNoEntry: false });
    return now !== undefined && now.size > size;
  });
}

async function finish(command: ChildProcess): Promise<void> {
  const [status] = await once(command, 'exit');
  if (status !== 0) process.exit(status ?? 1);
}

const first = start('run', AGENT, 'A test fails. Fix it.', '--session', SESSION);
const watch = setInterval(() => isChangeNoted() && first.kill('SIGKILL'), 10);
const [status, signal] = await once(first, 'exit');
clearInterval(watch);
if (signal === 'SIGKILL') {
  console.log('\nKilled with SIGKILL: a command has changed CHANGES.txt, and has not finished.');
  await finish(start('resume', AGENT, SESSION));
} else if (status !== 0) process.exit(status ?? 1);

const runtime = await createRuntime({ db: DB, worker: false });
for (const [name, input] of Object.entries(BRANCHES)) {
  await runtime.session(SESSION).fork({ id: `${SESSION}-${name}`, input });
  await finish(start('resume', AGENT, `${SESSION}-${name}`));
}

for (const id of [SESSION, ...Object.keys(BRANCHES).map((name) => `${SESSION}-${name}`)]) {
  console.log(`\nCHANGES.txt in ${id}:`);
  for await (const chunk of (await runtime.files(id)).read('CHANGES.txt')) process.stdout.write(chunk);
}
await runtime.close();
console.log(`\nTo see the files: node dist/cli/main.js files ${SESSION}-strict --db ${DB}`);
