/** Runs examples/chat-app as a process, with browsers that reach it through a tap which records all that they are sent. */
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { basename, dirname, join, resolve } from 'node:path';
import type { Browser, BrowserContextOptions } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { startProcess } from '../support/cli.js';
import { tempDir } from '../support/stores.js';

export const ROOT = resolve(import.meta.dirname, '../..');
export const EXAMPLE = join(ROOT, 'examples/chat-app');

export function packagesOf(folder: string): Record<string, string> {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return { ...dependencies, ...devDependencies };
}

/** A built copy of the example, which can import only the packages that its own package file names. */
export async function buildExample() {
  const cwd = tempDir();
  const filter = (path: string) => !['node_modules', 'dist', '.perdure'].includes(basename(path));
  cpSync(EXAMPLE, cwd, { recursive: true, filter });
  for (const name of Object.keys(packagesOf(EXAMPLE))) {
    const link = join(cwd, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(name === 'perdure' ? ROOT : join(ROOT, 'node_modules', name), link);
  }
  const run = (args: string[], env = {}) => startProcess(process.execPath, args, { cwd, env });
  const built = await run(['node_modules/vite/bin/vite.js', 'build'], { NODE_ENV: 'production' }).done;
  expect([built.status, built.stderr]).toEqual([0, '']);

  let server: ReturnType<typeof run>;
  const app = {
    /** Zero while no server runs. */
    port: 0,
    staffCode: '',
    async start(env = {}) {
      server = run(['node_modules/jiti/lib/jiti-cli.mjs', 'server/main.ts'], {
        PORT: '0',
        PERDURE_LEASE_MS: '1500',
        ...env,
      });
      const [, port, code] = await server.shown(/127\.0\.0\.1:(\d+)\/staff\/ \(code (\w+)\)/);
      Object.assign(app, { port: Number(port), staffCode: code });
    },
    async kill() {
      app.port = 0;
      server.child.kill('SIGKILL');
      await server.done;
    },
  };
  return app;
}

/** A browser profile of its own. Its tap keeps one address while the server's port changes. */
export async function openVisitor(browser: Browser, app: { port: number }, options: BrowserContextOptions = {}) {
  const connections: Buffer[][] = [];
  const sockets: Socket[] = [];
  const tap = createServer((near) => {
    if (!app.port) return void near.destroy();
    const far = connect(app.port, '127.0.0.1');
    const chunks: Buffer[] = [];
    connections.push(chunks);
    sockets.push(near);
    far.on('data', (chunk) => chunks.push(chunk));
    for (const [from, to] of [
      [near, far],
      [far, near],
    ])
      from.on('error', () => to.destroy()).pipe(to);
  });
  await once(tap.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    tap.close();
  });

  const page = await browser.newPage({ baseURL: `http://127.0.0.1:${tap.address().port}`, ...options });
  page.setDefaultTimeout(40_000);
  const crashes: Error[] = [];
  page.on('pageerror', (error) => crashes.push(error));
  const button = (name: string | RegExp) => page.getByRole('button', { name, exact: true });
  const box = page.getByRole('textbox', { name: 'Message', exact: true });
  return {
    page,
    button,
    box,
    crashes,
    /** Every byte of every response, with its headers. */
    received: () => connections.map((chunks) => Buffer.concat(chunks).toString()).join('\n'),
    chatId: () => new URL(page.url()).hash.slice(1),
    /** The text of the agent's replies. */
    replies: () => page.locator('.reply .text').allTextContents(),
    sees: (text: string | RegExp) => page.getByRole('main').getByText(text).last().waitFor(),
    /** Resolves once the last reply has ended. */
    ended: () => button('Regenerate').waitFor(),
    async signIn(name: string) {
      await page.goto('/');
      await button(`Continue as ${name}`).click();
      await box.waitFor();
    },
    async send(text: string) {
      await box.fill(text);
      await button('Send').click();
    },
  };
}
