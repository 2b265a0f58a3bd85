import { setTimeout as delay } from 'node:timers/promises';
import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/client';
import { PerdureError } from '../../kernel/errors.js';
import type { Effect, StepCall } from '../../kernel/step.js';
import { httpChannel } from './http.js';
import { Link } from './link.js';
import type { McpServerOptions } from './options.js';
import { stdioChannel } from './stdio.js';

/** The waits before each try at delivering a call. They give a server that is restarting time to come back. */
const WAITS_MS = [0, 0, 500, 2000];

/** Keeps one link to a server, for all sessions, and replaces it when it is lost. */
export class McpConnection {
  readonly #subject: string;
  readonly #options: McpServerOptions;
  #current: { link: Link; opened: Promise<Link> } | undefined;
  #listing: { link: Link; tools: Promise<McpTool[]> } | undefined;
  #known: McpTool[] | undefined;

  constructor(subject: string, options: McpServerOptions) {
    this.#subject = subject;
    this.#options = options;
  }

  /** The same array until the tools are listed anew. A server that is away keeps the tools that it last had. */
  async tools(): Promise<McpTool[]> {
    try {
      const link = await this.#link();
      if (this.#listing?.link !== link || link.toolsChanged) this.#listing = { link, tools: link.list() };
      this.#known = await this.#listing.tools;
    } catch (error) {
      if (!this.#known) throw error;
    }
    return this.#known;
  }

  /** Rejects unless the server answers now. The second try is for a server that has only forgotten its session. */
  async confirm(): Promise<void> {
    const list = async (): Promise<void> => {
      const link = await this.#link();
      this.#listing = { link, tools: link.list() };
      await this.#listing.tools;
    };
    await list().catch(list);
  }

  async call(tool: McpTool, effect: Effect, args: Record<string, unknown>, call: StepCall): Promise<CallToolResult> {
    let failure: unknown = new PerdureError(
      'busy',
      `${this.#subject} keeps dropping its session. The call did not run.`,
    );
    for (const waitMs of WAITS_MS) {
      if (waitMs > 0) await delay(waitMs, null, { signal: call.signal });
      call.signal.throwIfAborted();
      const link = await this.#link().catch((error) => {
        failure = error;
      });
      // A server that died unnoticed would put an unsafe call in doubt, and a person to work, for nothing.
      if (!link || (effect === 'unsafe' && !(await link.probe()))) continue;
      const result = await link.call(tool, args, call, this.#options.silenceSeconds ?? 60);
      if (result) return result;
    }
    throw failure;
  }

  async close(): Promise<void> {
    await this.#current?.link.close();
  }

  #link(): Promise<Link> {
    if (!this.#current || this.#current.link.lost) {
      const { command = '', url } = this.#options;
      const channel = url ? httpChannel(url, this.#options) : stdioChannel(command, this.#options);
      const link = new Link(this.#subject, channel);
      this.#current = { link, opened: link.open() };
    }
    return this.#current.opened;
  }
}
