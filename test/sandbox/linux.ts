import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import type { SandboxBackend } from '../../src/sandbox/backend.js';
import type { LinuxOptions } from '../../src/sandbox/linux/system.js';
import { sandboxSpec } from '../../src/sandbox/spec.js';
import { startProcess } from '../support/cli.js';
import { listener, needBackend, openDir, sandboxFor, shell } from './support.js';

const WORKER = join(import.meta.dirname, 'programs/worker.mjs');

/** The live processes whose command line holds this text. */
function processesNaming(text: string) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(text);
    } catch {
      return false;
    }
  });
}

/** What bubblewrap and gVisor have in common beyond the conformance suite. */
export function linuxBehaviour(make: (options?: LinuxOptions) => SandboxBackend, backend: SandboxBackend) {
  test("the system is read-only, and shows none of the host's homes or settings", async (context) => {
    const sandbox = await sandboxFor(context, backend);
    const { stdout } = await shell(
      sandbox,
      `for path in /home /root /var /etc/shadow /etc/ssh /etc/hostname /etc/ssl/private; do [ -e $path ] && echo seen $path; done
       for path in /x /usr/x /etc/x /run/sandbox/job /tmp/x; do (: >>$path) 2>/dev/null && echo wrote $path; done
       echo piped >/dev/stdout; grep CapEff /proc/self/status; whoami; ls /tmp/x; stat -c %s /tmp/x`,
    );
    expect(stdout).toMatch(/^wrote \/tmp\/x\npiped\nCapEff:\s+0+\nsandbox\n\/tmp\/x\n0\n$/);
  });

  test('only allowed hosts are reached, through a proxy that logs and adds what the code never sees', async (context) => {
    const token = 'dummy-token-0123456789';
    const allowed = await listener((request, response) => response.end(`got ${request.headers.authorization}\n`));
    const other = await listener();
    const credentials = { [`http://${allowed.host}`]: { headers: { authorization: token } } };
    const sandbox = await sandboxFor(context, backend, { network: { hosts: [allowed.host], credentials } });
    const result = await shell(
      sandbox,
      `curl -s 'http://${allowed.host}/a?key=1' http://${other.host}/b; curl -s --noproxy '*' http://${allowed.host}/c
       echo direct $?; env; cat /run/sandbox/job`,
    );
    expect(result.stdout).toMatch(/^got \*{22}\n.*is not an allowed host.*\ndirect 7\n/);
    expect(result.stdout).not.toContain(token);
    expect(result.requests).toEqual([
      { method: 'GET', target: `http://${allowed.host}/a`, status: 200 },
      { method: 'GET', target: `http://${other.host}/b`, status: 403, refused: expect.stringContaining('allowed') },
    ]);
    expect([allowed.seen.connections, other.seen.connections]).toEqual([1, 0]);
  });

  test('a file that was deleted but is still open counts against the disk', async (context) => {
    const sandbox = await sandboxFor(context, backend, { limits: { diskMb: 2 } });
    const source = 'exec 5>a 6>b; rm a b; head -c 1500000 /dev/zero >&5; head -c 1500000 /dev/zero >&6; sleep 10';
    expect((await shell(sandbox, source)).exceeded?.limit).toBe('disk');
  });

  test("a killed worker's sandboxes die with it, and the next worker removes their files", async (context) => {
    await needBackend(context, backend);
    const directory = openDir();
    const worker = startProcess(process.execPath, [WORKER, backend.name, directory, 'stay']);
    await worker.shown(/ran\nrunning/);
    expect(processesNaming(`${directory}/perdure-box`)).not.toEqual([]);
    const left = readdirSync(directory);
    expect(left).toHaveLength(2);
    worker.child.kill('SIGKILL');
    await worker.done;
    await vi.waitFor(() => expect(processesNaming(directory)).toEqual([]), 30_000);
    await (await make({ directory }).create(sandboxSpec())).destroy();
    await vi.waitFor(() => expect(left.filter((name) => existsSync(join(directory, name)))).toEqual([]), 30_000);
  });

  test('a program that is missing or cannot isolate is an error, and leaves nothing behind', async (context) => {
    await needBackend(context, backend);
    const directory = openDir();
    await expect(make({ directory, program: join(directory, 'absent') }).create(sandboxSpec())).rejects.toMatchObject({
      code: 'missing_package',
      message: expect.stringContaining('apt-get install'),
    });
    await expect(make({ directory, program: '/bin/false' }).create(sandboxSpec())).rejects.toMatchObject({
      code: 'invalid_config',
      message: expect.stringContaining('did not start, so no code was run'),
    });
    expect(readdirSync(directory)).toEqual([]);
    expect(() => make({ user: { uid: 0, gid: 0 } })).toThrow('cannot be root');
  });
}
