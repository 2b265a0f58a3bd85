import { workflow } from 'perdure';
import { createClient } from 'perdure/client';
import { type AppOptions, nextRoute } from 'perdure/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openRuntime } from '../support/runtime.js';

/** One evaluation of a route's module. In ./mount.next.ts, Next.js itself does this. */
function loadRoute(basePath: string, words: string, options: AppOptions = {}) {
  const open = vi.fn(() => openRuntime({ agents: [workflow({ name: 'say', run: () => words })] }));
  const route = nextRoute(open, { log: { level: 'silent' }, ...options, basePath });
  const client = createClient({
    url: `http://localhost${basePath}`,
    retrySeconds: 0,
    fetch: (url, init) => route.POST(new Request(url, init)),
  });
  return { ...route, open, say: async () => (await (await client.start('say', null)).settled()).output };
}

function setEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test('copies of a Next.js route share one runtime, which starts at its first use and never in a build', async () => {
  const authenticate = () => ({ tenant: 'default', role: 'admin', name: 'ann' }) as const;
  const [first, second] = [loadRoute('/shared', 'first', { authenticate }), loadRoute('/shared', 'second')];
  setEnv('NEXT_PHASE', 'phase-production-build');
  await expect(first.runtime()).rejects.toThrow('does not start during "next build"');
  expect(first.open).not.toHaveBeenCalled();

  vi.unstubAllEnvs();
  first.open.mockRejectedValueOnce(new Error('The store is away.'));
  await expect(first.runtime()).rejects.toThrow('The store is away.');
  expect(await Promise.all([first.say(), second.say()])).toEqual(['first', 'first']);
  expect([first.open.mock.calls.length, second.open.mock.calls.length]).toEqual([2, 0]);
});

test('in development, newer code replaces the runtime of a Next.js route', async () => {
  setEnv('NODE_ENV', 'development');
  const old = loadRoute('/edited', 'old');
  const closed = vi.spyOn(await old.runtime(), 'close');
  loadRoute('/edited', 'new');
  expect(await old.say()).toBe('new');
  expect(closed).toHaveBeenCalledOnce();
});

test('outside development, a Next.js route with no sign-in refuses everyone', async () => {
  await expect(loadRoute('/open', 'secret').say()).rejects.toThrow('this route needs a sign-in');
});
