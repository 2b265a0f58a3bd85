import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Sandbox, SandboxBackend } from '../../src/sandbox/backend.js';
import { SandboxPool, type SandboxPoolOptions } from '../../src/sandbox/pool.js';
import { quickjs } from '../../src/sandbox/quickjs.js';
import { javascript, openDir } from './support.js';

function poolOf(options: Partial<SandboxPoolOptions> = {}) {
  const directory = openDir();
  const pool = new SandboxPool({ backend: quickjs({ directory }), ...options });
  onTestFinished(() => pool.close());
  return { pool, directory };
}

/** A back end that only keeps count, and whose every step ends when `wait` says so, or fails if that rejects. */
function countingBackend(wait: () => Promise<unknown> = async () => {}) {
  const count = { made: 0, live: 0, mostLive: 0, saved: 0 };
  const start = async (workspace: string): Promise<Sandbox> => {
    count.mostLive = Math.max(count.mostLive, ++count.live);
    const sandbox = {
      workspace,
      alive: true,
      run: () => Promise.reject(new Error('not used')),
      async destroy() {
        if (!sandbox.alive) return;
        sandbox.alive = false;
        await wait().finally(() => count.live--);
      },
      async suspend() {
        await sandbox.destroy();
        count.saved++;
        const discard = async () => void count.saved--;
        return { discard, resume: () => discard().then(() => start(workspace)) };
      },
    };
    await wait().catch((error) => {
      count.live--;
      throw error;
    });
    return sandbox;
  };
  const backend: SandboxBackend = { ...quickjs(), create: () => start(`sandbox ${++count.made}`) };
  return { backend, count };
}

test('a session takes a ready sandbox, keeps it between calls, and never passes it on', async () => {
  const { pool, directory } = poolOf({ slots: 1, warm: 1 });
  await pool.warm();
  const [ready = ''] = readdirSync(directory);
  const first = await pool.acquire('a');
  expect(first.sandbox.workspace).toBe(join(directory, ready, 'workspace'));
  await javascript(first.sandbox, "fs.writeFileSync('mine', '')");
  first.release();
  const again = await pool.acquire('a');
  expect(again).toMatchObject({ origin: 'kept', sandbox: { workspace: first.sandbox.workspace } });

  const waiting = pool.acquire('b');
  await vi.waitFor(() => expect(pool.counts.waiting).toBe(1));
  again.release();
  expect(readdirSync((await waiting).sandbox.workspace)).toEqual([]);
  expect(existsSync(first.sandbox.workspace)).toBe(false);
  await pool.close();
  expect(readdirSync(directory)).toEqual([]);
  await expect(pool.acquire('a')).rejects.toMatchObject({ code: 'closed' });
});

test('a sandbox whose files are out of date is replaced and restored', async () => {
  const { pool } = poolOf();
  const at = (version: string) =>
    pool.acquire('a', { version, restore: async (workspace) => writeFileSync(join(workspace, version), '') });
  (await at('v1')).release('v2');
  const kept = await at('v2');
  expect([kept.origin, readdirSync(kept.sandbox.workspace)]).toEqual(['kept', ['v1']]);
  kept.release();
  const moved = await at('v3');
  expect([moved.origin, readdirSync(moved.sandbox.workspace)]).toEqual(['new', ['v3']]);
});

test('a failed restore and an abandoned wait cost no slot and block nobody', async () => {
  const { pool } = poolOf({ slots: 1, warm: 0 });
  await expect(pool.acquire('a', { restore: () => Promise.reject(new Error('no files')) })).rejects.toThrow('no files');
  const held = await pool.acquire('a');
  const abort = new AbortController();
  const waits = ['a', 'b'].map((key) => pool.acquire(key, { signal: abort.signal }).catch((error) => error.message));
  await vi.waitFor(() => expect(pool.counts.waiting).toBe(1));
  abort.abort(new Error('gave up'));
  expect(await Promise.all(waits)).toEqual(['gave up', 'gave up']);
  await held.discard();
  (await pool.acquire('b')).release();
  expect((await pool.acquire('a')).origin).toBe('new');
});

test('idle sessions are suspended and give their slots back; only the latest are kept', async () => {
  const { backend, count } = countingBackend();
  const { pool } = poolOf({ backend, warm: 0, idleSeconds: 0.001, maxSuspended: 2 });
  for (const key of ['a', 'b', 'c']) (await pool.acquire(key)).release();
  await vi.waitFor(() => expect(count).toMatchObject({ live: 0, saved: 2 }));
  expect((await pool.acquire('a')).origin).toBe('new');
  expect(await pool.acquire('b')).toMatchObject({ origin: 'resumed', sandbox: { workspace: 'sandbox 2' } });
  expect((await pool.acquire('c', { version: 'moved on' })).origin).toBe('new');
  expect(count.saved).toBe(0);
});

test('a back end that fails tells each caller, and is not retried on its own', async () => {
  const { backend, count } = countingBackend(() => Promise.reject(new Error('not installed')));
  const { pool } = poolOf({ backend, warm: 2 });
  await expect(pool.warm()).rejects.toThrow('not installed');
  await expect(pool.acquire('a')).rejects.toThrow('not installed');
  for (let tick = 0; tick < 5; tick++) await setImmediate();
  expect(count).toMatchObject({ made: 3, live: 0 });
});

test('under any order of calls and faults, slots hold, sessions stay apart, all are answered and nothing leaks', async () => {
  const call = fc.record({ key: fc.nat(4), version: fc.nat(1), discard: fc.boolean(), after: fc.nat(12) });
  const steps = fc.array(fc.nat(12), { minLength: 5 });
  const sizes = fc.record({ slots: fc.integer({ min: 1, max: 3 }), warm: fc.nat(4), maxSuspended: fc.nat(2) });
  const closeAfter = fc.option(fc.nat(30), { freq: 2 });
  const ticks = async (count: number) => {
    for (let tick = 0; tick < count; tick++) await setImmediate();
  };
  const property = fc.asyncProperty(
    fc.array(call, { maxLength: 20 }),
    steps,
    sizes,
    closeAfter,
    async (calls, delays, size, closing) => {
      let step = 0;
      const { backend, count } = countingBackend(async () => {
        const delay = delays[step++ % delays.length] ?? 0;
        await ticks(delay % 4);
        if (delay === 12) throw new Error('fault');
      });
      const pool = new SandboxPool({ backend, ...size });
      const owners = new Map<string, number>();
      const holding = new Set<number>();
      const work = calls.map(async ({ key, version, discard, after }) => {
        await ticks(after);
        const lease = await pool.acquire(`${key}`, { version: `${version}` }).catch((error) => {
          expect(error.message).toMatch(/fault|closed/);
        });
        if (!lease) return;
        expect([owners.get(lease.sandbox.workspace) ?? key, holding.has(key) && lease.sandbox.alive]).toEqual([
          key,
          false,
        ]);
        owners.set(lease.sandbox.workspace, key);
        holding.add(key);
        await ticks(after % 3);
        holding.delete(key);
        await (discard ? lease.discard() : lease.release());
      });
      await (closing === null ? Promise.all(work) : ticks(closing));
      await pool.close();
      expect(count).toMatchObject({ live: 0, saved: 0 });
      await Promise.all(work);
      expect(count.mostLive).toBeLessThanOrEqual(size.slots);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});

test.each([
  [{ slots: 0 }, '"slots" is 0'],
  [{ idleSeconds: Infinity }, '"idleSeconds" is Infinity'],
  [{ limits: { memory: 1 } }, 'memoryMb'],
  [{ limits: { diskMb: '5' } }, '"limits.diskMb" is 5, but must be a whole number'],
  [{ env: { 'A;B': 'x' } }, 'needs a name like'],
  [{ env: { KEY: undefined } }, 'text as its value'],
  [{ network: ['example.com'] }, 'expected an object'],
  [{ network: { hosts: ['https://example.com'] } }, 'is not a host'],
])('the options %j are refused', (options, message) => {
  expect(() => new SandboxPool({ backend: quickjs(), ...(options as object) })).toThrow(message);
});
