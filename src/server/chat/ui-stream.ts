import { approvalIdOf, type Call, type Piece, type Prose, type Reply } from '../../features/chat/pieces.js';
import { metadataOf, partOf } from '../../features/chat/ui-messages.js';

export type Chunk = { type: string } & Record<string, unknown>;

/** What the page has of a piece: how much of its text, whether more may be added, and the state or data last sent. */
type Sent = { chars: number; open: boolean; mark?: unknown };

/** Turns a reply, as it changes, into the chunks of the AI SDK's UI message stream. */
export class UiStream {
  readonly reply: Reply;
  readonly #sent = new Map<Piece, Sent>();
  #started = false;

  constructor(reply: Reply) {
    this.reply = reply;
  }

  /** Takes it that the page has the reply as it now is, from an earlier stream. */
  skip(): void {
    this.next();
    this.#started = false;
    for (const sent of this.#sent.values()) sent.open = false;
  }

  /** What brings the page up to date. */
  next(): Chunk[] {
    const { id: messageId, pieces } = this.reply;
    const chunks: Chunk[] = this.#started ? [] : [{ type: 'start', messageId }];
    this.#started = true;
    const lastStep = pieces.findLastIndex((piece) => piece.kind === 'step' && this.#sent.has(piece));
    if (pieces.filter((piece) => this.#sent.has(piece)).length < this.#sent.size) {
      // The SDK can only take back the whole of the last step, so what stays of that is sent again.
      const kept = new Set(pieces.slice(0, lastStep + 1));
      for (const piece of this.#sent.keys()) if (!kept.has(piece)) this.#sent.delete(piece);
      chunks.push({ type: 'reset-step' });
    }
    for (const [index, piece] of pieces.entries()) chunks.push(...this.#update(piece, index > lastStep));
    // The page sends this back with its answers, and is then given only what has happened since.
    if (chunks.some(({ type }) => !type.endsWith('-delta')))
      chunks.push({ type: 'message-metadata', messageMetadata: metadataOf(this.reply) });
    return chunks;
  }

  /** Without `failing`, a failure shows only in the metadata, so that reading an old reply again raises no error. */
  finish(failing: boolean): Chunk[] {
    const { ending, pieces } = this.reply;
    const chunks: Chunk[] = pieces.length > 0 ? [{ type: 'finish-step' }] : [];
    const messageMetadata = metadataOf(this.reply);
    if (ending?.error && failing)
      return [...chunks, { type: 'message-metadata', messageMetadata }, { type: 'error', errorText: ending.error }];
    const finishReason = !ending
      ? 'tool-calls'
      : ending.error
        ? 'error'
        : ending.status === 'completed'
          ? 'stop'
          : 'other';
    return [...chunks, { type: 'finish', finishReason, messageMetadata }];
  }

  #update(piece: Piece, inLastStep: boolean): Chunk[] {
    const known = this.#sent.get(piece);
    const sent = known ?? { chars: 0, open: false };
    this.#sent.set(piece, sent);
    switch (piece.kind) {
      case 'step':
        if (known) return [];
        return this.#sent.size > 1 ? [{ type: 'finish-step' }, { type: 'start-step' }] : [{ type: 'start-step' }];
      case 'source':
        return known ? [] : [partOf(piece)];
      case 'note':
        if (sent.mark === piece.data) return [];
        sent.mark = piece.data;
        return [partOf(piece)];
      case 'call':
        return callChunks(piece, sent, inLastStep);
      default:
        return proseChunks(piece, sent);
    }
  }
}

function proseChunks({ kind, id, text, done }: Prose, sent: Sent): Chunk[] {
  const delta = text.slice(sent.chars);
  const chunks: Chunk[] = [];
  if (delta && !sent.open) chunks.push({ type: `${kind}-start`, id });
  if (delta) chunks.push({ type: `${kind}-delta`, id, delta });
  if (done && (delta || sent.open)) chunks.push({ type: `${kind}-end`, id });
  Object.assign(sent, { chars: text.length, open: !done && (delta !== '' || sent.open) });
  return chunks;
}

/** The SDK looks for a call's input only in the last step, and would add a second part for a call of an earlier one. */
function callChunks(call: Call, sent: Sent, inLastStep: boolean): Chunk[] {
  const { id: toolCallId, tool: toolName, state, draft, input, byPage, output = null, error: errorText } = call;
  const chunks: Chunk[] = [];
  if (state === 'drafted') {
    const inputTextDelta = draft.slice(sent.chars);
    if (!sent.mark) chunks.push({ type: 'tool-input-start', toolCallId, toolName, providerExecuted: true });
    if (inputTextDelta) chunks.push({ type: 'tool-input-delta', toolCallId, inputTextDelta });
    Object.assign(sent, { chars: draft.length, mark: state });
    return chunks;
  }
  const mark = JSON.stringify([state, call.request?.id, state === 'open' && input]);
  if (mark === sent.mark) return [];
  const ended = state === 'done' || state === 'failed' || state === 'denied';
  // The SDK has the page run each call that is not marked as the provider's, so the mark is lifted only while one waits.
  if (inLastStep && (!ended || !sent.mark || sent.mark === 'drafted'))
    chunks.push({ type: 'tool-input-available', toolCallId, toolName, input, providerExecuted: state !== 'result' });
  if (state === 'approval') chunks.push({ type: 'tool-approval-request', toolCallId, approvalId: approvalIdOf(call) });
  if (state === 'denied') chunks.push({ type: 'tool-output-denied', toolCallId });
  if (state === 'done') chunks.push({ type: 'tool-output-available', toolCallId, output, providerExecuted: !byPage });
  if (state === 'failed') chunks.push({ type: 'tool-output-error', toolCallId, errorText, providerExecuted: !byPage });
  sent.mark = mark;
  return chunks;
}
