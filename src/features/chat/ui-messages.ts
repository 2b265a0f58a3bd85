// A conversation in the AI SDK's words.

import { isAddress, partsOf } from '../../agent/input.js';
import { asText, type Json } from '../../kernel/json.js';
import { inlineText } from '../../net/inline-text.js';
import type { ChatMessage } from './api.js';
import { approvalIdOf, awaited, type Call, type Piece, type Reply, type Said, statusOf } from './pieces.js';

type Part = ChatMessage['parts'][number];
type UserPart = Extract<Part, { type: 'file' }> | { type: 'text'; text: string };

export function uiMessageOf(message: Said | Reply): ChatMessage {
  const { id, role } = message;
  if (role === 'user') return { id, role, parts: userPartsOf(message.input) };
  // The SDK would add a resumed stream to a message that has a half-written call, and that stream has the call anyway.
  const written = message.pieces.filter((piece) => piece.kind !== 'call' || piece.state !== 'drafted');
  return { id, role, metadata: metadataOf(message), parts: written.map(partOf) };
}

export function metadataOf(reply: Reply): NonNullable<ChatMessage['metadata']> {
  const { seq, ending, usage } = reply;
  const calls = awaited(reply);
  const open = calls.map(({ id }) => id);
  const repeats = calls.filter(({ request }) => request?.repeat).map(({ id }) => id);
  return { status: statusOf(reply), seq, open, repeats, error: ending?.error ?? null, ...(usage && { usage }) };
}

/** A file comes back as the file that was sent, even one that the model is given as text. */
export function userPartsOf(input: Json): UserPart[] {
  const given = partsOf(input) ? (input as Record<string, Json>[]) : [{ type: 'text', text: asText(input) }];
  return given.map((part): UserPart => {
    if (part.type === 'text') return { type: 'text', text: String(part.text) };
    const data = String(part.data ?? part.image ?? part.url);
    const [read] = partsOf([part]) ?? [];
    const mediaType = String(part.mediaType ?? (read?.type === 'file' ? read.mediaType : 'text/plain'));
    const file = inlineText(data, part.mediaType);
    const base64 = file && 'text' in file ? Buffer.from(file.text).toString('base64') : data;
    const url = isAddress(data) || data.startsWith('data:') ? data : `data:${mediaType};base64,${base64}`;
    return { type: 'file', mediaType, url, ...(typeof part.filename === 'string' && { filename: part.filename }) };
  });
}

export function partOf(piece: Piece): Part {
  switch (piece.kind) {
    case 'step':
      return { type: 'step-start' };
    case 'source':
      return { type: 'source-url', sourceId: piece.id, url: piece.url, title: piece.title };
    case 'note':
      return { type: `data-${piece.name}`, id: piece.id, data: piece.data } as Part;
    case 'call':
      return toolPartOf(piece);
    default:
      return { type: piece.kind, text: piece.text, state: piece.done ? 'done' : 'streaming' };
  }
}

/** To the AI SDK, a call that the page need not run is one that the provider executes. */
function toolPartOf(call: Call): Part {
  const { id: toolCallId, tool, input, byPage, output = null, error = '' } = call;
  const part = { type: `tool-${tool}`, toolCallId, input, providerExecuted: !byPage } as const;
  switch (call.state) {
    case 'approval':
      return { ...part, state: 'approval-requested', approval: { id: approvalIdOf(call) } };
    case 'done':
      return { ...part, state: 'output-available', output };
    case 'failed':
      return { ...part, state: 'output-error', errorText: error };
    case 'denied':
      return { ...part, state: 'output-denied', approval: { id: approvalIdOf(call), approved: false } };
    default:
      return { ...part, state: 'input-available' };
  }
}
