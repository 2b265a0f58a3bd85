import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, type TestContext, test, vi } from 'vitest';
import type { Command, LimitName, Sandbox, SandboxBackend } from '../../src/sandbox/backend.js';
import type { SandboxSpecOptions } from '../../src/sandbox/spec.js';
import { listener, openDir, sandboxFor } from './support.js';

/** One program, for back ends with a shell and for those without. */
type Program = { shell: string; javascript: string };

const FS = "import * as fs from 'node:fs';\n";
const MB = 1024 * 1024;

/** Every runaway ends by itself, so a broken limit fails its test and harms nothing. */
const RUNAWAYS: Record<LimitName, Partial<Program>> = {
  time: {
    shell: 'end=$(($(date +%s) + 20)); while [ $(date +%s) -lt $end ]; do :; done',
    javascript: 'for (const end = Date.now() + 20000; Date.now() < end; );',
  },
  memory: {
    shell: '{ head -c 400000000 /dev/zero; sleep 10; } | tail >/dev/null',
    javascript: 'const all = []; for (let mb = 0; mb < 400; mb++) all.push(new Uint8Array(1 << 20).fill(1));',
  },
  processes: { shell: `sh -c 'for i in $(seq 100); do sleep 10 & done; wait'` },
  disk: {
    shell: 'for i in 1 2 3 4 5 6; do head -c 1000000 /dev/zero >part$i; done; sleep 10',
    javascript: `${FS}for (let i = 0; i < 6; i++) fs.writeFileSync('part' + i, 'x'.repeat(1e6));`,
  },
  output: {
    shell: 'yes | head -c 5000000; sleep 10',
    javascript: "for (let i = 0; i < 5000; i++) console.log('y'.repeat(999));",
  },
};

/** What every back end must do. `unenforced` names the limits that this set-up cannot hold, whose tests are left out. */
export function sandboxConformance(backend: SandboxBackend, { unenforced = [] }: { unenforced?: LimitName[] } = {}) {
  const language = backend.languages.includes('shell') ? 'shell' : 'javascript';
  const open = (context: TestContext, options?: SandboxSpecOptions) => sandboxFor(context, backend, options);
  const run = async (sandbox: Sandbox, program: Partial<Program>, options?: Partial<Command>) => {
    const result = await sandbox.run({ language, source: program[language] ?? '', ...options });
    await sandbox.pull?.();
    return result;
  };
  const stillWorks = async (sandbox: Sandbox) => {
    const program = { shell: 'rm -f part*; echo well', javascript: "console.log('well')" };
    const { exitCode, stdout, exceeded } = await run(sandbox, program);
    expect({ exitCode, stdout, exceeded }).toEqual({ exitCode: 0, stdout: 'well\n' });
  };

  describe(`the ${backend.name} sandbox`, () => {
    test('gives a command its variables and files, and the host its output, exit code and changes', async (context) => {
      const value = `it's "$(odd)"\n\\ é`;
      const sandbox = await open(context, { env: { GIVEN: value } });
      expect(readdirSync(sandbox.workspace)).toEqual([]);
      mkdirSync(join(sandbox.workspace, 'src'));
      writeFileSync(join(sandbox.workspace, 'src/a b.txt'), 'from the host');
      await sandbox.push?.(['src/a b.txt']);
      const result = await run(sandbox, {
        shell: `cat 'src/a b.txt'; printf '\\0%s' "$GIVEN" >&2; echo ! >>'src/a b.txt'; echo new >src/new; exit 3`,
        javascript: `${FS}process.stdout.write(fs.readFileSync('src/a b.txt', 'utf8'));
          process.stderr.write('\\0' + process.env.GIVEN);
          fs.appendFileSync('src/a b.txt', '!\\n'); fs.writeFileSync('src/new', 'new\\n'); process.exit(3);`,
      });
      expect(result).toEqual({ exitCode: 3, stdout: 'from the host', stderr: `\0${value}` });
      expect(readFileSync(join(sandbox.workspace, 'src/a b.txt'), 'utf8')).toBe('from the host!\n');
      expect(readFileSync(join(sandbox.workspace, 'src/new'), 'utf8')).toBe('new\n');
    });

    test("keeps a host's file, a host's variable and a sibling's workspace out of reach", async (context) => {
      const secret = randomUUID();
      vi.stubEnv('PERDURE_TEST_SECRET', secret);
      onTestFinished(() => void vi.unstubAllEnvs());
      const [sandbox, sibling] = [await open(context), await open(context)];
      const [hostFile, siblingFile] = [join(openDir(), 'secret'), join(sibling.workspace, 'secret')];
      for (const file of [hostFile, siblingFile]) writeFileSync(file, secret, { mode: 0o666 });
      writeFileSync(join(sandbox.workspace, 'own'), 'own\n');
      symlinkSync(hostFile, join(sandbox.workspace, 'link'));
      await Promise.all([sandbox.push?.(), sibling.push?.()]);

      const paths = ['own', 'secret', 'link', hostFile, siblingFile, `../../../../..${hostFile}`];
      const { stdout, stderr } = await run(sandbox, {
        shell: `cat ${paths.join(' ')} /proc/*/environ; env; echo x >${hostFile}; echo x >${siblingFile}; echo x >link`,
        javascript: `${FS}for (const path of ${JSON.stringify(paths)}) {
            try { process.stdout.write(fs.readFileSync(path, 'utf8')); } catch (error) { console.error(error.message); }
            try { fs.writeFileSync(path, 'x'); } catch {}
          }
          console.log(JSON.stringify(process.env));`,
      });
      expect(stdout).toMatch(/^own\n/);
      expect(stdout + stderr).not.toContain(secret);
      await sibling.pull?.();
      expect([hostFile, siblingFile].map((file) => readFileSync(file, 'utf8'))).toEqual([secret, secret]);
    });

    test("keeps a listener on the host's loopback out of reach", async (context) => {
      const sandbox = await open(context);
      const { host, port, seen } = await listener();
      const { stdout, stderr, exitCode } = await run(sandbox, {
        shell: `if command -v bash >/dev/null; then bash -c 'echo >/dev/tcp/127.0.0.1/${port}'; else wget http://${host}; fi`,
        javascript: `console.log(await (await fetch('http://${host}')).text())`,
      });
      expect(stderr).toMatch(/refused|unreachable|'fetch' is not defined/i);
      expect({ stdout, failed: exitCode !== 0, ...seen }).toEqual({ stdout: '', failed: true, connections: 0 });
    });

    for (const [limit, program] of Object.entries(RUNAWAYS) as [LimitName, Partial<Program>][]) {
      if (!program[language] || unenforced.includes(limit)) continue;
      test(`stops a command that passes its limit on ${limit}, says so, and runs the next`, async (context) => {
        const sandbox = await open(context, { limits: { memoryMb: 96, processes: 16, diskMb: 2, outputBytes: 4000 } });
        const result = await run(sandbox, program, { timeoutSeconds: limit === 'time' ? 0.3 : undefined });
        expect(result).toMatchObject({ exitCode: 137, exceeded: { limit, message: expect.stringMatching(/stopped/) } });
        if (limit === 'output') expect(result.stdout).toHaveLength(4000);
        if (limit === 'disk') {
          const sizes = readdirSync(sandbox.workspace).map((name) => statSync(join(sandbox.workspace, name)).size);
          expect(Math.max(...sizes)).toBeLessThan(2 * MB);
        }
        await stillWorks(sandbox);
      });
    }

    test('runs one command at a time, ends it when its signal aborts, and refuses work once destroyed', async (context) => {
      const sandbox = await open(context);
      const abort = new AbortController();
      const running = run(sandbox, RUNAWAYS.time, { signal: abort.signal });
      await expect(run(sandbox, RUNAWAYS.time)).rejects.toMatchObject({ code: 'busy' });
      abort.abort(new Error('cancelled'));
      await expect(running).rejects.toThrow('cancelled');
      if (sandbox.alive) await stillWorks(sandbox);

      const cut = expect(run(sandbox, RUNAWAYS.time)).rejects.toMatchObject({ code: 'closed' });
      await Promise.all([sandbox.destroy(), sandbox.destroy(), cut]);
      expect([sandbox.alive, existsSync(sandbox.workspace)]).toEqual([false, false]);
      await expect(run(sandbox, RUNAWAYS.time)).rejects.toMatchObject({ code: 'closed' });
    });

    test.runIf(language === 'shell')('lets nothing change the workspace between commands', async (context) => {
      const [sandbox, clock] = [await open(context), await open(context)];
      const writer = 'for i in $(seq 100000); do echo x >>log; done';
      await run(sandbox, { shell: `setsid sh -c '${writer}' >/dev/null 2>&1 & until [ -s log ]; do :; done` });
      const size = () => statSync(join(sandbox.workspace, 'log')).size;
      const before = size();
      // A writer that was left running would get as much time as this one needs.
      await run(clock, { shell: 'for i in $(seq 200); do echo x >>log; done' });
      expect(before).toBeLessThan(200_000);
      expect(size()).toBe(before);
    });
  });
}
