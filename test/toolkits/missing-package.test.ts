import { expect, test, vi } from 'vitest';
import { browserTools, slackTools } from '../../src/toolkits/index.js';
import { callInSession } from './calls.js';

vi.mock('../../src/kernel/package.js', async (original) => {
  const real = await original<typeof import('../../src/kernel/package.js')>();
  function requireInstalled() {
    const require = real.requireInstalled();
    const { resolve } = require;
    return Object.assign(require, { resolve: (name: string) => resolve(name.replace('@playwright/', '@absent/')) });
  }
  return { ...real, requireInstalled, installedVersion: () => undefined };
});
vi.mock('@slack/web-api', () => Promise.reject(new Error('Cannot find package')));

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
