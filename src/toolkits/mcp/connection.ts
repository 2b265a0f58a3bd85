import { setTimeout as delay } from 'node:timers/promises';
import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/client';
import { PerdureError } from '../../kernel/errors.js';
import { sameJson } from '../../kernel/json.js';
import type { Effect, StepCall } from '../../kernel/step.js';
import { waitingOut } from '../../net/retry-after.js';
import { channelTo } from './channels.js';
import { type Asking, Link } from './link.js';
import type { Listing } from './listing.js';
import type { McpServerOptions } from './options.js';
import { askedMs, challengeOf } from './refusal.js';

/** The waits before each try at delivering a call. They give a server that is restarting time to come back. */
const WAITS_MS = [0, 0, 500, 2000];
/** How long a turn waits for a newer list. A server that hangs must not stall the turns that may never call it. */
const REFRESH_MS = 5000;

/** Keeps one link to a server, and replaces it when it is lost. */
export class McpConnection {
  /** The access token that each request is sent with. */
  bearer: string | undefined;
  readonly #subject: string;
  readonly #options: McpServerOptions;
  #current: { link: Link; opened: Promise<Link> } | undefined;
  #listedOn: Link | undefined;
  #refreshing: Promise<Listing> | undefined;
  #known: Listing | undefined;

  constructor(subject: string, options: McpServerOptions) {
    this.#subject = subject;
    this.#options = options;
  }

  /** The same object until the offer changes. A server that is away keeps the tools that it last had. */
  async listing(): Promise<Listing> {
    const known = this.#known;
    if (known && !this.#refreshing && this.#listedOn?.lost === false && !this.#listedOn.stale) return known;
    this.#refreshing ??= this.#list().finally(() => {
      this.#refreshing = undefined;
    });
    if (!known) return this.#refreshing;
    const waiting = new AbortController();
    const patience = delay(REFRESH_MS, known, { signal: waiting.signal });
    return Promise.race([this.#refreshing.catch(() => known), patience]).finally(() => waiting.abort());
  }

  /** Rejects unless the server answers now. The second try is for a server that has only forgotten its session. */
  async confirm(): Promise<void> {
    await this.#list().catch(() => this.#list());
  }

  async call(
    tool: McpTool,
    effect: Effect,
    args: Record<string, unknown>,
    call: StepCall,
    asking: Asking,
  ): Promise<CallToolResult> {
    const deadline = Date.now() + (this.#options.timeoutSeconds ?? Number.POSITIVE_INFINITY) * 1000;
    const attempt = (): Promise<CallToolResult | Error> =>
      this.#deliver(tool, effect, args, call, asking).catch((error) =>
        error instanceof Error ? error : Promise.reject(error),
      );
    const waitMs = (reply: CallToolResult | Error): number | undefined => {
      const ms = reply instanceof Error ? askedMs(reply.cause) : undefined;
      // A call that timed out while it waited would be in doubt, though it surely did not run.
      return ms !== undefined && Date.now() + ms < deadline ? ms : undefined;
    };
    const reply = await waitingOut(attempt, waitMs, call.signal);
    if (reply instanceof Error) throw reply;
    return reply;
  }

  async close(): Promise<void> {
    await this.#current?.link.close();
  }

  async #list(): Promise<Listing> {
    const link = await this.#link();
    const listing = await link.listing();
    this.#listedOn = link;
    if (!this.#known || !sameOffer(this.#known, listing)) this.#known = listing;
    return this.#known;
  }

  async #deliver(
    tool: McpTool,
    effect: Effect,
    args: Record<string, unknown>,
    call: StepCall,
    asking: Asking,
  ): Promise<CallToolResult> {
    let failure: unknown = new PerdureError(
      'busy',
      `${this.#subject} keeps dropping its session. The call did not run.`,
    );
    for (const waitMs of WAITS_MS) {
      if (waitMs > 0) await delay(waitMs, null, { signal: call.signal });
      call.signal.throwIfAborted();
      const link = await this.#link().catch((error) => {
        // Waiting does not mend a credential.
        if (challengeOf(error)) throw error;
        failure = error;
      });
      // A server that died unnoticed would put an unsafe call in doubt, and a person to work, for nothing.
      if (!link || (effect === 'unsafe' && !(await link.probe()))) continue;
      const result = await link.call(tool, args, call, this.#options.silenceSeconds ?? 60, asking);
      if (result) return result;
    }
    throw failure;
  }

  #link(): Promise<Link> {
    if (!this.#current || this.#current.link.lost) {
      const channel = channelTo(this.#options, () => this.bearer);
      const link = new Link(this.#subject, channel, this.#options.elicitation !== false);
      this.#current = { link, opened: link.open() };
    }
    return this.#current.opened;
  }
}

/** The order does not count: following a server that shuffles its list would only spoil the provider's prompt cache. */
function sameOffer(a: Listing, b: Listing): boolean {
  const byName = ({ tools }: Listing): object => Object.fromEntries(tools.map((tool) => [tool.name, tool]));
  return a.instructions === b.instructions && sameJson(byName(a), byName(b));
}
