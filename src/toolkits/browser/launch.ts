import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { InMemoryTransport } from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import type { createConnection } from '@playwright/mcp';
import type { Browser, BrowserContext, BrowserType } from 'playwright-core';
import { messageOf } from '../../kernel/errors.js';
import { importOptional } from '../../kernel/optional.js';
import { misconfigured } from '../../kernel/options.js';
import { createRequire, requireInstalled } from '../../kernel/package.js';
import type { NetworkGuard } from '../../net/guard.js';
import { Link } from '../mcp/link.js';
import type { BrowserToolsOptions } from './options.js';
import { openBrowserProxy } from './proxy.js';

const SUBJECT = 'The browser';
const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  // UDP would go round the proxy.
  '--disable-quic',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
];

/** The server's own types name its own version of Playwright, which the compiler cannot match with ours. */
interface PlaywrightMcp {
  createConnection(
    config: Parameters<typeof createConnection>[0],
    context: () => Promise<BrowserContext>,
  ): ReturnType<typeof createConnection>;
}

let openContexts = 0;

export function playwrightMcpPath(): Promise<string> {
  return importOptional('The browser toolkit', ['@playwright/mcp'], () =>
    requireInstalled().resolve('@playwright/mcp'),
  );
}

/** A headless Chromium that can reach only what `guard` allows. Playwright ends it when this process exits. */
export async function launchBrowser(guard: NetworkGuard, options: BrowserToolsOptions): Promise<Browser> {
  // The server works only with its own version of Playwright, which may not be the project's.
  const server = await playwrightMcpPath();
  const { chromium }: { chromium: BrowserType } = createRequire(server)('playwright-core');
  const proxy = await openBrowserProxy(guard);
  try {
    const browser = await chromium.launch({
      executablePath: options.executablePath ?? installedChromium(),
      chromiumSandbox: options.sandbox ?? true,
      args: FLAGS,
      env: getDefaultEnvironment(),
      // Chromium would otherwise reach this machine's own ports directly.
      proxy: { server: proxy.url, bypass: '<-loopback>' },
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
    return browser.on('disconnected', proxy.close);
  } catch (error) {
    proxy.close();
    const message = messageOf(error);
    const cause = /sandbox(ing)? failed|no usable sandbox|without --no-sandbox/i.test(message)
      ? 'its sandbox cannot run here. Run as a user other than root, or set "sandbox" to false.'
      : `${message.split('\n')[0]}. Install Chromium, or set "executablePath".`;
    throw misconfigured(`${SUBJECT} did not start`, cause);
  }
}

function installedChromium(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return PROGRAMS.flatMap((program) => folders.map((folder) => join(folder, program))).find(existsSync);
}

/** Playwright's MCP server, in this process, over one browser context. Without one it can only list its tools. */
export async function openPlaywright(page?: { context: BrowserContext; outputDir: string }): Promise<Link> {
  const { createConnection }: PlaywrightMcp = requireInstalled()(await playwrightMcpPath());
  const server = await createConnection(
    {
      browser: { isolated: false },
      outputDir: page?.outputDir,
      snapshot: { mode: 'none' },
      imageResponses: 'omit',
      codegen: 'none',
      webmcp: false,
    },
    async () => page?.context ?? Promise.reject(new Error('There is no browser context.')),
  );
  const [transport, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  const link = await new Link(SUBJECT, { transport, explain: messageOf, end: () => transport.close() }).open();
  if (page) await keepRejectionsPrivate(link, page.context);
  return link;
}

/**
 * From its first call on, the server puts the whole process's unhandled rejections into its results, where one tenant
 * could read another's. A page can cause one in Playwright, so they cannot be left to end the process: they become warnings.
 */
async function keepRejectionsPrivate(link: Link, context: BrowserContext): Promise<void> {
  if (openContexts++ === 0) process.on('unhandledRejection', warnOfRejection);
  context.once('close', () => --openContexts === 0 && process.off('unhandledRejection', warnOfRejection));
  const call = { idempotencyKey: 'first', signal: new AbortController().signal };
  await link.call({ name: 'browser_tabs', inputSchema: { type: 'object' } }, { action: 'list' }, call, 60);
  for (const listener of process.listeners('unhandledRejection'))
    if (String(listener).includes('_pendingUnhandledRejections')) process.off('unhandledRejection', listener);
}

function warnOfRejection(reason: unknown): void {
  process.emitWarning(`Unhandled rejection: ${messageOf(reason)}`);
}
