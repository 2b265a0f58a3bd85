import { expect, test, vi } from 'vitest';
import { browserTools, slackTools } from '../../src/toolkits/index.js';
import { callInSession } from './calls.js';

vi.mock('../../src/kernel/package.js', async (original) => ({
  ...(await original<object>()),
  installedVersion: () => undefined,
}));
vi.mock('@slack/web-api', () => Promise.reject(new Error('Cannot find package')));
vi.mock('node:module', async (original) => {
  const real = await original<typeof import('node:module')>();
  function createRequire(from: string) {
    const require = real.createRequire(from);
    const { resolve } = require;
    return Object.assign(require, { resolve: (name: string) => resolve(name.replace('@playwright/', '@absent/')) });
  }
  return { ...real, createRequire };
});

const KITS = {
  '@slack/web-api': () => slackTools({ token: 'xoxb-dummy', apiUrl: 'http://127.0.0.1:1', channels: { a: 'C001' } }),
  '@playwright/mcp': () => browserTools({ origins: ['https://a.test'] }),
};

test.for(Object.entries(KITS))(
  'without %s, a turn fails at its start with the install command',
  async ([name, kit]) => {
    const { state } = await callInSession(kit(), 'slack_read', { channel: 'a' });
    expect(state).toMatchObject({
      status: 'failed',
      error: { code: 'missing_package', message: expect.stringContaining(`Run: npm install ${name}`) },
    });
  },
);
