import type { LanguageModelV3StreamPart, SharedV3ProviderMetadata, SharedV3Warning } from '@ai-sdk/provider';
import { toJson } from '../kernel/json.js';
import { claimId } from './prompt/call-ids.js';
import { OWN } from './prompt/parts.js';
import { cutArguments, parseArguments } from './reading/arguments.js';
import type { CallPart, ProviderPart, Reply, ReplyPart, StreamOptions } from './types.js';

type Prose = Extract<ReplyPart, { type: 'text' | 'reasoning' }>;
export type Finish = Extract<LanguageModelV3StreamPart, { type: 'finish' }>;

const MAX_WARNING_CHARS = 400;

/** Folds the parts of a provider's stream into one reply. */
export class ReplyFold {
  readonly #content: ReplyPart[] = [];
  /** Text and reasoning blocks that are still being written, by kind and stream id. */
  readonly #open = new Map<string, Prose>();
  /** Calls that were announced, and whose arguments have not arrived in full. */
  readonly #announced: CallPart[] = [];
  readonly #onText: (text: string) => void;
  readonly #onDraft: StreamOptions['onDraft'];
  readonly #ranBy: string | undefined;
  #warnings: readonly SharedV3Warning[] = [];
  #argumentBytes = 0;
  #finish: Finish | undefined;

  /** `ranBy` marks the uses of the provider's own tools, so that they are sent back to that provider only. */
  constructor(onText: (text: string) => void, ranBy: string | undefined, onDraft?: StreamOptions['onDraft']) {
    this.#onDraft = onDraft;
    this.#onText = onText;
    this.#ranBy = ranBy;
  }

  get finish(): Finish | undefined {
    return this.#finish;
  }

  /** The most tokens that the reply so far can have taken. Undefined if it holds work whose size does not show. */
  tokensSoFar(): number | undefined {
    if (this.#content.some(({ type }) => type !== 'text' && type !== 'call')) return undefined;
    const sizeOf = (part: ReplyPart): number =>
      Buffer.byteLength(part.type === 'call' ? JSON.stringify(part) : part.text);
    return this.#content.reduce((sum, part) => sum + sizeOf(part), this.#argumentBytes);
  }

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        this.#write('text', part);
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        this.#write('reasoning', part);
        break;
      case 'tool-input-start':
        if (!part.providerExecuted) this.#announced.push(this.#addCall(part.id, part.toolName));
        break;
      case 'tool-input-delta':
        this.#argumentBytes += Buffer.byteLength(part.delta);
        if (this.#onDraft) this.#draftArguments(part.id, part.delta);
        break;
      case 'tool-call': {
        const index = this.#announced.findIndex(({ id }) => id === part.toolCallId);
        const [announced] = index < 0 ? [] : this.#announced.splice(index, 1);
        if (part.providerExecuted) {
          // xAI's package announces these as it does any other call.
          if (announced) this.#content.splice(this.#content.indexOf(announced), 1);
          const args = toJson(parseArguments(part.input).args) ?? {};
          this.#addUse({ type: 'provider-call', text: '', id: part.toolCallId, tool: part.toolName, args }, part);
          break;
        }
        const call = announced ?? this.#addCall(part.toolCallId, part.toolName);
        Object.assign(call, parseArguments(part.input));
        keepMetadata(call, part.providerMetadata);
        break;
      }
      case 'tool-result': {
        const { toolCallId: id, toolName: tool, result, isError, preliminary } = part;
        if (!preliminary) this.#addUse({ type: 'provider-result', text: '', id, tool, result, isError }, part);
        break;
      }
      case 'source':
        this.#addSource(part.sourceType === 'url' ? part.url : undefined, part.title);
        break;
      case 'stream-start':
        this.#warnings = part.warnings ?? [];
        break;
      case 'finish':
        this.#finish = part;
        break;
    }
  }

  /** Throws if the stream had no good finish: what arrived may be any part of a reply. */
  reply(): Reply {
    const malformedCall = this.#finish?.finishReason.raw === 'MALFORMED_FUNCTION_CALL';
    const paused = /^(pause_turn|compaction)$/.test(this.#finish?.finishReason.raw ?? '');
    const finish = malformedCall || paused ? 'stop' : readFinish(this.#finish);
    // Empty reasoning is kept, as is empty text that carries a signature. Other empty text is refused when sent back.
    const written = this.#content.filter((part) => part.type !== 'text' || part.text !== '' || part.metadata);
    const last = written.at(-1);
    // A provider may close the arguments of a cut call, so that they parse. The last one is not trusted even then.
    if (finish === 'length' && last?.type === 'call') Object.assign(last, cutArguments());
    for (const call of this.#announced) Object.assign(call, cutArguments());
    const content = finish === 'refusal' || malformedCall ? written.filter(({ type }) => type !== 'call') : written;
    nameCalls(content);
    const reply: Reply = { content, finish };
    if (paused) reply.paused = true;
    if (this.#warnings.length > 0) reply.warnings = [...new Set(this.#warnings.map(inWords))];
    if (malformedCall) reply.problem = 'Your tool call was malformed and was not run. Make it again, with valid JSON.';
    return reply;
  }

  #write(
    type: Prose['type'],
    part: { type: string; id: string; delta?: string; providerMetadata?: SharedV3ProviderMetadata },
  ): void {
    const key = type + part.id;
    const open = part.type.endsWith('-start') ? undefined : this.#open.get(key);
    // The summary that Anthropic writes when it compacts is no part of the answer.
    const summary = part.providerMetadata?.anthropic?.type === 'compaction';
    const block: Prose = open ?? { type: summary ? 'reasoning' : type, text: '' };
    if (!open) {
      this.#open.set(key, block);
      this.#content.push(block);
    }
    keepMetadata(block, part.providerMetadata);
    if (!part.delta) return;
    block.text += part.delta;
    if (block.type === 'text') this.#onText(part.delta);
    else this.#onDraft?.(part.delta, {});
  }

  #draftArguments(id: string, text: string): void {
    const call = this.#announced.find((each) => each.id === id);
    if (!call) return;
    this.#onDraft?.(text, { call: this.#content.filter(({ type }) => type === 'call').indexOf(call), tool: call.tool });
  }

  #addUse(use: ProviderPart, { providerMetadata }: { providerMetadata?: SharedV3ProviderMetadata }): void {
    keepMetadata(use, providerMetadata);
    keepMetadata(use, { [OWN]: { ranBy: this.#ranBy } });
    this.#content.push(use);
  }

  /** Providers name a page once when they find it, and again each time that they cite it. */
  #addSource(url: string | undefined, title: string | undefined): void {
    const known = this.#content.some((part) => part.type === 'source' && (part.url ?? part.title) === (url ?? title));
    if (!known) this.#content.push({ type: 'source', text: '', url, title });
  }

  #addCall(id: string, tool: string): CallPart {
    const call: CallPart = { type: 'call', id, tool, args: {} };
    this.#content.push(call);
    return call;
  }
}

function readFinish(finish: Finish | undefined): Reply['finish'] {
  const { unified, raw } = finish?.finishReason ?? {};
  if (unified === 'stop' || unified === 'tool-calls') return 'stop';
  if (unified === 'length') return 'length';
  if (unified === 'content-filter') return 'refusal';
  // Self-hosted servers have their own words for a natural end. Any other reason may mean an interrupted reply.
  if (unified === 'other' && raw && /^(eos|end|stop|complete|tool)/i.test(raw)) return 'stop';
  throw new Error(raw ? `The reply ended early, with the reason "${raw}"` : 'The stream closed before the reply ended');
}

function inWords(warning: SharedV3Warning): string {
  const text =
    'message' in warning
      ? warning.message
      : `${warning.feature}${warning.details ? `: ${warning.details}` : ' is not supported, and was left out.'}`;
  return String(text).slice(0, MAX_WARNING_CHARS);
}

/** A block's metadata arrives in pieces, such as an item id at its start and a signature at its end. */
function keepMetadata(part: ReplyPart, metadata: SharedV3ProviderMetadata | undefined): void {
  if (!metadata) return;
  for (const [provider, fields] of Object.entries(metadata)) {
    const present = Object.entries(fields ?? {}).filter(([, value]) => value !== undefined);
    if (present.length === 0) continue;
    part.metadata = { ...part.metadata, [provider]: { ...part.metadata?.[provider], ...Object.fromEntries(present) } };
  }
}

/** Gives an id to each call that has none, or has the same as an earlier call of this reply. */
function nameCalls(content: readonly ReplyPart[]): void {
  const used = new Set<string>();
  for (const part of content) {
    if (part.type === 'call') part.id = claimId(part.id || 'call', used);
  }
}
