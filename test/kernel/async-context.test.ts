import { AsyncLocalStorage } from 'node:async_hooks';
import { workflow } from 'perdure';
import { expect, test } from 'vitest';
import { openRuntime } from '../support/runtime.js';

test('a session does not run in the async context of whoever woke it', async () => {
  const caller = new AsyncLocalStorage<string>();
  const runtime = await openRuntime({ agents: [workflow({ name: 'peek', run: () => caller.getStore() ?? 'none' })] });
  for (const name of ['first', 'second', 'third']) {
    const session = await caller.run(name, () => runtime.start('peek'));
    expect((await session.settled()).output).toBe('none');
  }
});
