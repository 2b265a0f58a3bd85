import { expect, test } from 'vitest';
import { CLI, startProcess } from '../support/cli.js';
import { tempDir } from '../support/stores.js';

test('doctor says how a sandbox isolates, and how to get those that are absent', async () => {
  const cwd = tempDir();
  const { status, json } = await startProcess(process.execPath, [CLI, 'doctor', '--json'], { cwd, env: { PATH: cwd } })
    .done;
  const absent = { status: 'warn', message: expect.stringMatching(/apt-get install|only on Linux/) };
  expect(status).toBe(0);
  expect(json().checks).toEqual(
    expect.arrayContaining([
      { name: 'quickjs', status: 'ok', message: expect.stringContaining('WebAssembly') },
      { name: 'bubblewrap', ...absent },
      { name: 'gvisor', ...absent },
    ]),
  );
});
