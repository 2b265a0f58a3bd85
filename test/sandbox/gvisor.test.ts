import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { gvisor } from '../../src/sandbox/gvisor.js';
import { SandboxPool } from '../../src/sandbox/pool.js';
import { sandboxConformance } from './conformance.js';
import { linuxBehaviour } from './linux.js';
import { listener, needBackend, openDir, python, sandboxFor, shell } from './support.js';

const backend = gvisor();
sandboxConformance(backend);
linuxBehaviour(gvisor, backend);

test("Python keeps its variables through errors, sees the host's changes, and starts afresh if it dies", async (context) => {
  const sandbox = await sandboxFor(context, backend);
  expect(await python(sandbox, 'n = 1\nopen("f", "w").write("old")\n1 / 0')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/line 3.*ZeroDivisionError/s),
  });
  writeFileSync(join(sandbox.workspace, 'f'), 'changed');
  const kept = await python(sandbox, 'print(n, open("f").read()); raise SystemExit(4)');
  expect(kept).toEqual({ exitCode: 4, stdout: '1 changed\n', stderr: '' });
  expect((await python(sandbox, 'import os; os._exit(0)')).stderr).toContain('variables are gone');
  expect((await python(sandbox, 'print("n" in globals())')).stdout).toBe('False\n');
});

test("a Python process's variable survives suspend and resume, while another session has the slot", async (context) => {
  await needBackend(context, backend);
  if (process.getuid?.() !== 0) context.skip('only root can restore a checkpoint');
  const directory = openDir();
  const { host } = await listener();
  const pool = new SandboxPool({ backend: gvisor({ directory }), slots: 1, warm: 0, network: { hosts: [host] } });
  onTestFinished(() => pool.close());

  const first = await pool.acquire('a');
  const before = await python(
    first.sandbox,
    'import os\ntoken = os.urandom(8).hex()\nlog = open("log", "w")\nprint(token)',
  );
  expect((await shell(first.sandbox, `curl -s http://${host}`)).stdout).toBe('reached');
  first.release();
  const other = await pool.acquire('b');
  expect([first.sandbox.alive, pool.counts.suspended]).toEqual([false, 1]);
  await other.discard();

  const { sandbox, origin } = await pool.acquire('a');
  const after = await python(sandbox, `print(token, file=log, flush=True)\nos.system("curl -s http://${host}")`);
  expect({ origin, stdout: after.stdout }).toEqual({ origin: 'resumed', stdout: 'reached' });
  expect(before.stdout).toMatch(/^[\da-f]{16}\n$/);
  expect(readFileSync(join(sandbox.workspace, 'log'), 'utf8')).toBe(before.stdout);
  await pool.close();
  expect(readdirSync(directory)).toEqual([]);
});
