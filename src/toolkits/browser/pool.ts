import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { PerdureError } from '../../kernel/errors.js';
import type { NetworkGuard } from '../../net/guard.js';
import type { Link } from '../mcp/link.js';
import { launchBrowser, openPlaywright } from './launch.js';
import type { BrowserToolsOptions } from './options.js';

/** One session's own browser context. */
export interface View {
  link: Link;
  isAlive(): boolean;
  close(): Promise<void>;
}

interface Seat {
  view?: View;
  /** A page does one thing at a time, so a session's calls run in the order in which they were made. */
  queue: Promise<unknown>;
  calls: number;
  idle?: NodeJS.Timeout;
}

/** One Chromium, which runs only while some session has a context in it. */
export class BrowserPool {
  readonly #guard: NetworkGuard;
  readonly #options: BrowserToolsOptions;
  /** In order of last use. */
  readonly #seats = new Map<string, Seat>();
  readonly #releases = new Set<Promise<void>>();
  #browser: Promise<Browser> | undefined;

  constructor(guard: NetworkGuard, options: BrowserToolsOptions) {
    this.#guard = guard;
    this.#options = options;
  }

  /** Runs `act` in the session's context. If the session has none, `mayOpen` says whether to make one. */
  async use<Result>(session: string, mayOpen: boolean, act: (view: View) => Promise<Result>): Promise<Result> {
    const seat: Seat = this.#seats.get(session) ?? { queue: Promise.resolve(), calls: 0 };
    if (!mayOpen && !this.#seats.has(session)) throw noPage();
    const evicted = this.#seats.delete(session) ? undefined : this.#toEvict();
    this.#seats.set(session, seat);
    if (evicted !== undefined) this.#release(evicted);
    clearTimeout(seat.idle);
    seat.calls++;
    const result = seat.queue.then(async () => {
      if (seat.view?.isAlive()) return act(seat.view);
      await seat.view?.close();
      if (!mayOpen || this.#seats.get(session) !== seat) throw noPage();
      seat.view = await this.#openView();
      return act(seat.view);
    });
    seat.queue = result.catch(() => {});
    return result.finally(() => {
      const idleMs = Math.min((this.#options.idleSeconds ?? 600) * 1000, 2 ** 31 - 1);
      if (--seat.calls === 0 && this.#seats.get(session) === seat)
        seat.idle = setTimeout(() => this.#release(session), idleMs).unref();
    });
  }

  async close(): Promise<void> {
    for (const session of this.#seats.keys()) this.#release(session);
    await Promise.all(this.#releases);
  }

  #toEvict(): string | undefined {
    const { maxSessions = 16 } = this.#options;
    if (this.#seats.size < maxSessions) return undefined;
    for (const [session, { calls }] of this.#seats) if (calls === 0) return session;
    throw new PerdureError('busy', `All ${maxSessions} browser contexts are in use. Try again shortly.`);
  }

  #release(session: string): void {
    const done = this.#vacate(session).finally(() => this.#releases.delete(done));
    this.#releases.add(done);
  }

  async #vacate(session: string): Promise<void> {
    const seat = this.#seats.get(session);
    this.#seats.delete(session);
    clearTimeout(seat?.idle);
    await seat?.view?.close();
    if (this.#seats.size > 0) return;
    const browser = this.#browser;
    this.#browser = undefined;
    await browser?.then((running) => running.close()).catch(() => {});
  }

  #launch(): Promise<Browser> {
    const launched = launchBrowser(this.#guard, this.#options);
    const forget = (): void => {
      if (this.#browser === launched) this.#browser = undefined;
    };
    launched.then((browser) => browser.on('disconnected', forget), forget);
    return launched;
  }

  async #openView(): Promise<View> {
    this.#browser ??= this.#launch();
    const browser = await this.#browser;
    const context = await browser.newContext({ acceptDownloads: false, serviceWorkers: 'block' });
    // The server writes its logs of the console to files, by default in the current folder.
    const outputDir = await mkdtemp(join(tmpdir(), 'perdure-browser-'));
    const link = await openPlaywright({ context, outputDir });
    return {
      link,
      isAlive: () => browser.isConnected() && !link.lost,
      async close() {
        await link.close();
        await context.close().catch(() => {});
        await rm(outputDir, { recursive: true, force: true }).catch(() => {});
      },
    };
  }
}

function noPage(): PerdureError {
  return new PerdureError('not_found', 'No page is open. Pages close after a long pause or a restart. Navigate first.');
}
