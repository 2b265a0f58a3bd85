import { existsSync, lstatSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bubblewrap } from '../../src/sandbox/bubblewrap.js';
import { startProcess } from '../support/cli.js';
import { sandboxConformance } from './conformance.js';
import { linuxBehaviour } from './linux.js';
import { javascript, needBackend, openDir, python, sandboxFor, shell } from './support.js';

const backend = bubblewrap();
sandboxConformance(backend);
linuxBehaviour(bubblewrap, backend);

test("Python and Node run with the workspace's modules, and as a user other than root", async (context) => {
  const sandbox = await sandboxFor(context, backend);
  await shell(sandbox, 'echo "n = 41" >mod.py; echo "export const n = 41" >mod.mjs');
  expect((await python(sandbox, 'import mod\nprint(mod.n + 1)')).stdout).toBe('42\n');
  expect((await javascript(sandbox, "import { n } from './mod.mjs'; console.log(n + 1)")).stdout).toBe('42\n');
  expect(readdirSync(sandbox.workspace)).toEqual(['mod.mjs', 'mod.py']);
  expect(statSync(join(sandbox.workspace, 'mod.py')).uid).not.toBe(0);
});

test('the seccomp filter refuses new namespaces, tracing and odd sockets, but not threads', async (context) => {
  const { stdout } = await python(
    await sandboxFor(context, backend),
    `import ctypes, errno, socket, threading
libc = ctypes.CDLL(None, use_errno=True)
def refusal(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else 'allowed'
print(refusal(libc.unshare(0x10000000)), refusal(libc.ptrace(0, 0, 0, 0)), refusal(libc.socket(socket.AF_PACKET, 2, 0)))
threading.Thread(target=print, args=['thread']).start()`,
  );
  expect(stdout).toBe('EPERM EPERM EAFNOSUPPORT\nthread\n');
});

test('a command that signals its own group, or leaves a child holding its output, ends at once', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  expect(await shell(sandbox, 'echo before; kill 0')).toMatchObject({ exitCode: 143, stdout: 'before\n' });
  expect(await shell(sandbox, 'sleep 100 & printf @')).toEqual({ exitCode: 0, stdout: '@', stderr: '' });
  expect((await shell(sandbox, 'cat /proc/*/comm')).stdout).not.toContain('sleep');
});

test('memory is summed over processes, and one huge request is named too', async (context) => {
  const sandbox = await sandboxFor(context, backend, { limits: { memoryMb: 64 } });
  const several = 'import os, time\nos.fork(); os.fork()\nheld = b"x" * (24 << 20)\ntime.sleep(10)';
  expect((await python(sandbox, several)).exceeded?.limit).toBe('memory');
  expect((await python(sandbox, 'bytearray(1 << 30)')).exceeded?.limit).toBe('memory');
});

test('a full workspace can be emptied, but not filled further', async (context) => {
  const sandbox = await sandboxFor(context, backend, { limits: { diskMb: 1 } });
  const hidden = 'mkdir locked; head -c 5000000 /dev/zero >locked/big; chmod 0 locked';
  expect((await shell(sandbox, hidden)).exceeded?.limit).toBe('disk');
  expect(statSync(join(sandbox.workspace, 'locked/big')).size).toBeLessThan(1_100_000);
  await shell(sandbox, 'head -c 500000 /dev/zero >more');
  expect(statSync(join(sandbox.workspace, 'more')).size).toBe(0);
  expect(await shell(sandbox, 'chmod 700 locked; rm -r locked')).toMatchObject({ exitCode: 0 });
  expect(await shell(sandbox, 'echo x >more')).toMatchObject({ exitCode: 0 });
});

test('a command that locks its workspace does not shut out the next', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  await shell(sandbox, 'echo kept >file; chmod 0 .');
  expect((await shell(sandbox, 'cat file')).stdout).toBe('kept\n');
});

test('with a network, loopback is still the place for servers that the code starts', async (context) => {
  const sandbox = await sandboxFor(context, backend, { network: { hosts: ['example.test'] } });
  const result = await javascript(
    sandbox,
    `const server = require('http').createServer((_, response) => response.end('own')).listen(8000, '127.0.0.1', () =>
       require('child_process').exec('curl -s http://127.0.0.1:8000', (_, text) => server.close(() => console.log(text))));`,
  );
  expect(result).toMatchObject({ stdout: 'own\n', requests: [] });
});

test('a tree too deep for a path counts as too large, and is still removed', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const deep = 'import os\nfor _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)';
  expect((await python(sandbox, deep)).exceeded?.limit).toBe('disk');
  await sandbox.destroy();
  expect(existsSync(sandbox.workspace)).toBe(false);
});

test('handing files over follows no link, and a folder that is shared stays read-only', async (context) => {
  await needBackend(context, backend);
  const shared = openDir();
  writeFileSync(join(shared, 'file'), 'shared', { mode: 0o666 });
  const sandbox = await sandboxFor(context, bubblewrap({ readOnly: [shared] }));
  symlinkSync(shared, join(sandbox.workspace, 'link'));
  await sandbox.push?.(['link/file']);
  await sandbox.push?.();
  expect([shared, join(shared, 'file')].map((path) => lstatSync(path).uid)).toEqual(Array(2).fill(process.getuid?.()));
  const result = await shell(sandbox, 'cat link/file; echo x >link/file');
  expect(result).toMatchObject({ stdout: 'shared', stderr: expect.stringMatching(/Read-only|denied/) });
});

test('idle and ready sandboxes let a program end, and go with it', async (context) => {
  await needBackend(context, backend);
  const directory = openDir();
  const program = join(import.meta.dirname, 'programs/worker.mjs');
  const ended = await startProcess(process.execPath, [program, 'bubblewrap', directory]).done;
  expect(ended).toMatchObject({ status: 0, stdout: 'ran\n', stderr: '' });
  expect(readdirSync(directory)).toEqual([]);
});
