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
import { type Asker, Askers } from './askers.js';
import { Lister, type Listing } from './listing.js';
import type { Reply } from './questions.js';
import { isRefusal, refusalText, wasNeverSent } from './refusal.js';
import { Silence } from './silence.js';
import { tolerateOddReplies } from './tolerance.js';

/** A way to reach a server. */
export interface Channel {
  transport: Transport;
  /** Whether to ask for the protocol's version first. Over stdio that would start every server twice. */
  negotiate?: boolean;
  /** Why the server could not be reached, and what to do. */
  explain(error: unknown): string;
  /** The last reply that asked for a credential. The client's error for a failed greeting drops what it said. */
  challenged?(): unknown;
  /** Another way to the same server, if the failure to connect suggests one. */
  fallback?(error: unknown): Channel | undefined;
  end(): Promise<void>;
}

/** What the stateless revision sends with a call that the server had ended in order to ask. */
export type Round = { inputResponses?: Record<string, Reply>; requestState?: string };

/** How a call deals with the server's questions, in the older form and in the newer. */
export interface Asking {
  asker: Asker;
  round: Round | undefined;
}

/** The code of the reply that a channel makes up for a request that was cut off. It is outside JSON-RPC's range. */
export const STREAM_ENDED = -47_001;

export const START_MS = 60_000;

const IDEMPOTENCY_KEY = 'perdure/idempotencyKey';
const PING_MS = 10_000;
/** The longest delay that a timer takes. */
const LONGEST_MS = 2 ** 31 - 1;

/** One MCP session with one server. Once lost it stays lost: its owner opens another. */
export class Link {
  lost = false;
  readonly #subject: string;
  /** Absent if the server may not ask. */
  readonly #askers: Askers | undefined;
  #channel: Channel;
  #client: Client;
  #lister: Lister | undefined;
  #calls = 0;

  constructor(subject: string, channel: Channel, mayAsk = false) {
    this.#subject = subject;
    this.#askers = mayAsk ? new Askers() : undefined;
    this.#channel = channel;
    this.#client = clientFor(channel, this.#askers);
  }

  /** Whether the server's tools may have changed since they were listed. */
  get stale(): boolean {
    return this.#lister?.stale ?? true;
  }

  async open(): Promise<this> {
    await this.#connect().catch((error) => this.#fallBack(error));
    const { transport, negotiate = false } = this.#channel;
    this.#client.onclose = () => this.#lose();
    this.#lister = new Lister(this.#client, negotiate && !transport.sessionId);
    tolerateOddReplies(this.#subject, transport);
    return this;
  }

  async listing(): Promise<Listing> {
    if (!this.#lister) throw new Error(`${this.#subject} was asked for its tools before it was opened.`);
    return this.#lister.list().catch((error) => this.#giveUp(error));
  }

  async list(): Promise<McpTool[]> {
    return (await this.listing()).tools;
  }

  /** Whether the server still answers. If it does not, the link is lost. */
  async probe(): Promise<boolean> {
    // The stateless revision of the protocol has no ping, and no session to lose.
    if (this.#client.getProtocolEra() === 'modern') return !this.lost;
    const isAnswer = (error: unknown): boolean => isReply(error) || (isRefusal(error) && !this.#neverTaken(error));
    await this.#client.ping({ timeout: PING_MS }).catch((error) => isAnswer(error) || this.#lose());
    return !this.lost;
  }

  /** Undefined if the server surely did not take the call. Throws `outcome_unknown` if it may have. */
  async call(
    tool: McpTool,
    args: Record<string, unknown>,
    { idempotencyKey, signal }: StepCall,
    silenceSeconds: number,
    asking?: Asking,
  ): Promise<CallToolResult | undefined> {
    if (this.lost) return undefined;
    this.#calls++;
    const silence = new Silence(Math.min(silenceSeconds * 1000, LONGEST_MS));
    const send = (): Promise<CallToolResult> =>
      this.#client.callTool(
        { name: tool.name, arguments: args, ...asking?.round, _meta: { [IDEMPOTENCY_KEY]: idempotencyKey } },
        {
          signal: AbortSignal.any([signal, silence.signal]),
          timeout: LONGEST_MS,
          // A server reports progress only to a caller who listens.
          onprogress: () => silence.restart(),
          allowInputRequired: this.#askers !== undefined,
          // The effect has happened by the time a result is checked, so a result that misses its schema is kept.
          toolDefinition: { ...tool, outputSchema: undefined },
        },
      );
    try {
      if (!asking || !this.#askers) return await send();
      const { asker } = asking;
      const ask: Asker['ask'] = (...question) => silence.excusing(asker.ask(...question));
      return await this.#askers.during({ ...asker, ask }, send);
    } catch (error) {
      if (signal.aborted || isReply(error)) throw error;
      return await this.#judge(error, silenceSeconds);
    } finally {
      silence.end();
      this.#calls--;
      if (this.lost) this.#lose();
    }
  }

  close(): Promise<void> {
    this.lost = true;
    return this.#channel.end().catch(() => {});
  }

  #connect(): Promise<void> {
    return this.#client.connect(this.#channel.transport, { timeout: START_MS });
  }

  async #fallBack(error: unknown): Promise<void> {
    const first = this.#channel;
    const second = this.lost ? undefined : first.fallback?.(error);
    if (!second) this.#giveUp(error);
    this.#channel = second;
    this.#client = clientFor(second, this.#askers);
    void first.end().catch(() => {});
    await this.#connect().catch((later) => {
      // The second way was a guess, so its failure matters only if it tells more: a bad credential, or an outage.
      const tellsMore = isOutage(later) || (isRefusal(later) && [401, 403].includes(later.status));
      this.#giveUp(tellsMore ? later : error);
    });
  }

  async #judge(error: unknown, silenceSeconds: number): Promise<undefined> {
    if (this.#neverTaken(error)) return void this.#lose();
    if (isRefusal(error)) throw new Error(refusalText(this.#subject, error), { cause: error });
    // In the stateless revision, a server that has a question ends the call and waits to be called again.
    if (error instanceof SdkError && error.code === SdkErrorCode.CapabilityNotSupported)
      throw new Error(
        `${this.#subject} asked for more input before it would finish the call, and "elicitation" is off.`,
      );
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
    return wasNeverSent(error);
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
    if (isRefusal(error)) failure.cause = ([401, 403].includes(error.status) && this.#channel.challenged?.()) || error;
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

function clientFor({ negotiate }: Channel, askers: Askers | undefined): Client {
  const { version } = manifest();
  const client = new Client(
    { name: 'perdure', version },
    {
      versionNegotiation: { mode: negotiate ? 'auto' : 'legacy' },
      capabilities: askers ? { elicitation: { form: {}, url: {} } } : {},
    },
  );
  if (askers)
    client.setRequestHandler('elicitation/create', ({ params }, { mcpReq }) => askers.ask(params, mcpReq.signal));
  return client;
}

function isReply(error: unknown): boolean {
  return error instanceof ProtocolError && error.code !== STREAM_ENDED;
}
