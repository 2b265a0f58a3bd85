import {
  type CallToolResult,
  Client,
  type Tool as McpTool,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import { messageOf, PerdureError, passing } from '../../kernel/errors.js';
import { misconfigured } from '../../kernel/options.js';
import { manifest } from '../../kernel/package.js';
import type { StepCall } from '../../kernel/step.js';
import { isOutage } from '../../net/outage.js';
import { tolerateRootTypes } from './listing.js';

/** A way to reach a server. */
export interface Channel {
  transport: Transport;
  /** Whether to ask for the protocol's version first. Over stdio that would start every server twice. */
  negotiate?: boolean;
  /** Why the server could not be reached, and what to do. */
  explain(error: unknown): string;
  end(): Promise<void>;
}

/** The code of the reply that a channel makes up for a request that was cut off. It is outside JSON-RPC's range. */
export const STREAM_ENDED = -47_001;

const IDEMPOTENCY_KEY = 'perdure/idempotencyKey';
const START_MS = 60_000;
const PING_MS = 10_000;
/** The longest delay that a timer takes. */
const LONGEST_MS = 2 ** 31 - 1;

/** One MCP session with one server. Once lost it stays lost: its owner opens another. */
export class Link {
  lost = false;
  /** The server has announced new tools since they were listed. */
  toolsChanged = false;
  readonly #subject: string;
  readonly #channel: Channel;
  readonly #client: Client;
  #calls = 0;

  constructor(subject: string, channel: Channel) {
    this.#subject = subject;
    this.#channel = channel;
    const { version } = manifest();
    const mode = channel.negotiate ? 'auto' : 'legacy';
    this.#client = new Client({ name: 'perdure', version }, { versionNegotiation: { mode } });
    this.#client.onclose = () => this.#lose();
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.toolsChanged = true;
    });
  }

  async open(): Promise<this> {
    await this.#client.connect(this.#channel.transport, { timeout: START_MS }).catch((error) => this.#giveUp(error));
    tolerateRootTypes(this.#channel.transport);
    return this;
  }

  async list(): Promise<McpTool[]> {
    this.toolsChanged = false;
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const options = { timeout: START_MS, cacheMode: 'refresh' } as const;
    return (await this.#client.listTools(undefined, options).catch((error) => this.#giveUp(error))).tools;
  }

  /** Whether the server still answers. If it does not, the link is lost. */
  async probe(): Promise<boolean> {
    // The stateless revision of the protocol has no ping, and no session to lose.
    if (this.#client.getProtocolEra() === 'modern') return !this.lost;
    await this.#client.ping({ timeout: PING_MS }).catch((error) => isReply(error) || this.#lose());
    return !this.lost;
  }

  /** Undefined if the server surely did not take the call. Throws `outcome_unknown` if it may have. */
  async call(
    tool: McpTool,
    args: Record<string, unknown>,
    { idempotencyKey, signal }: StepCall,
    silenceSeconds: number,
  ): Promise<CallToolResult | undefined> {
    if (this.lost) return undefined;
    this.#calls++;
    try {
      return await this.#client.callTool(
        { name: tool.name, arguments: args, _meta: { [IDEMPOTENCY_KEY]: idempotencyKey } },
        {
          signal,
          timeout: Math.min(silenceSeconds * 1000, LONGEST_MS),
          resetTimeoutOnProgress: true,
          // A server reports progress only to a caller who listens.
          onprogress() {},
          // The effect has happened by the time a result is checked, so a result that misses its schema is kept.
          toolDefinition: { ...tool, outputSchema: undefined },
        },
      );
    } catch (error) {
      if (signal.aborted || isReply(error)) throw error;
      return await this.#judge(error, silenceSeconds);
    } finally {
      this.#calls--;
      if (this.lost) this.#lose();
    }
  }

  close(): Promise<void> {
    this.lost = true;
    return this.#channel.end().catch(() => {});
  }

  async #judge(error: unknown, silenceSeconds: number): Promise<undefined> {
    if (this.#neverTaken(error)) return void this.#lose();
    if (error instanceof SdkHttpError && error.status < 500 && error.status !== 408)
      throw new Error(`${this.#subject} refused the call with status ${error.status}.`);
    const silent = error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
    // A server that hangs, or that a new process has replaced, must not get the next call on this link.
    await this.probe();
    const cause = silent ? `gave no result or progress for ${silenceSeconds} s` : `was cut off: ${messageOf(error)}`;
    throw new PerdureError('outcome_unknown', `${this.#subject} ${cause}.`, { cause: error });
  }

  #neverTaken(error: unknown): boolean {
    // The protocol says 404 for a session that is not known, and the reference servers say 400.
    if (error instanceof SdkHttpError) return [400, 404].includes(error.status) && !!this.#channel.transport.sessionId;
    if (error instanceof SdkError) return error.code === SdkErrorCode.NotConnected;
    const cause = error instanceof Error ? error.cause : undefined;
    return cause instanceof Error && 'code' in cause && cause.code === 'ECONNREFUSED';
  }

  /** Calls under way may yet be answered or cleanly refused, so closing waits for the last of them. */
  #lose(): void {
    this.lost = true;
    this.#client.onclose = undefined;
    if (this.#calls === 0) void this.close();
  }

  #giveUp(error: unknown): never {
    this.#lose();
    const failure = misconfigured(`${this.#subject} cannot be used`, this.#channel.explain(error));
    throw this.#mayPass(error) ? passing(failure) : failure;
  }

  #mayPass(error: unknown): boolean {
    if (error instanceof ProtocolError) return error.code === STREAM_ENDED;
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) return true;
    // A command that exits before its greeting is set up wrongly, while one that exits later has crashed.
    if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed)
      return this.#client.getServerCapabilities() !== undefined;
    return isOutage(error);
  }
}

function isReply(error: unknown): boolean {
  return error instanceof ProtocolError && error.code !== STREAM_ENDED;
}
