// A conversation in AG-UI's words. Streams and snapshots are both made from these messages, so their ids agree.
import type { Call, Note, Reply, Said, Source } from '../../features/chat/pieces.js';
import { userPartsOf } from '../../features/chat/ui-messages.js';
import { asText, type Json } from '../../kernel/json.js';

export type AgUiEvent = { type: string } & Record<string, unknown>;

export interface ToolCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

export interface Message {
  id: string;
  role: 'user' | 'assistant' | 'reasoning' | 'tool' | 'activity';
  content?: unknown;
  toolCalls?: ToolCall[];
  toolCallId?: string;
  activityType?: string;
  metadata?: unknown;
}

export const ACTIVITY_TYPES: readonly string[] = ['waiting', 'sign-in', 'notice', 'output', 'source'].map(
  activityTypeOf,
);
export const NO_ARGUMENTS = '{}';

// A reply is translated again for each word that is added to it, and its calls may hold megabytes.
const texts = new WeakMap<object, string>();

export function messagesOf(message: Said | Reply): Message[] {
  if (message.role === 'user') return [{ id: message.id, role: 'user', content: contentOf(message.input) }];
  // Each group is a message and what comes directly after it: the results of its calls, and activities.
  const groups: Message[][] = [[]];
  let holder: Message | undefined;
  for (const piece of message.pieces) {
    if (piece.kind === 'step') holder = undefined;
    else if (piece.kind === 'note' || piece.kind === 'source') groups.at(-1)?.push(activityOf(piece));
    else if (piece.kind === 'call') {
      if (!holder) {
        holder = { id: `${piece.id}-calls`, role: 'assistant' };
        groups.push([holder]);
      }
      holder.toolCalls ??= [];
      holder.toolCalls.push(toolCallOf(piece));
      groups.at(-1)?.push(...resultOf(piece));
    } else {
      const prose: Message = {
        id: piece.id,
        role: piece.kind === 'text' ? 'assistant' : 'reasoning',
        content: piece.text,
      };
      groups.push([prose]);
      holder = piece.kind === 'text' ? prose : undefined;
    }
  }
  return groups.flat();
}

/** The ids of the messages and calls that may still grow. Empty arguments may yet be revealed to the viewer. */
export function unfinishedIn({ pieces }: Reply): Set<string> {
  const ids = new Set<string>();
  for (const piece of pieces) {
    if ('done' in piece && !piece.done) ids.add(piece.id);
    if (piece.kind !== 'call') continue;
    if (piece.state === 'drafted' || (piece.state === 'open' && textOf(piece.input) === NO_ARGUMENTS))
      ids.add(piece.id);
  }
  return ids;
}

export function contentOf(input: Json): Json {
  const parts = userPartsOf(input);
  if (parts.every((part) => part.type === 'text')) return parts.map(({ text }) => text).join('\n');
  return parts.map((part): Json => {
    if (part.type === 'text') return part;
    const { mediaType: mimeType, url, filename } = part;
    const start = /^data:[^,]*;base64,/.exec(url)?.[0];
    return {
      type: /^(image|audio|video)\//.exec(mimeType)?.[1] ?? 'document',
      source: { type: start ? 'data' : 'url', value: url.slice(start?.length), mimeType },
      ...(filename !== undefined && { metadata: { filename } }),
    };
  });
}

function toolCallOf({ id, tool, state, draft, input }: Call): ToolCall {
  const json = typeof input === 'string' ? JSON.stringify(input) : textOf(input);
  return { id, type: 'function', function: { name: tool, arguments: state === 'drafted' ? draft : json } };
}

/** The event for a result has no field for an error, so how the call ended is in the metadata. */
function resultOf({ id, state, output, error }: Call): Message[] {
  if (state !== 'done' && state !== 'failed' && state !== 'denied') return [];
  const content = state === 'done' ? textOf(output) : state === 'failed' ? (error ?? '') : 'The call was denied.';
  return [{ id: `${id}-result`, role: 'tool', toolCallId: id, content, metadata: { perdure: { state } } }];
}

function activityOf(piece: Note | Source): Message {
  const activity = (name: string, content: object): Message => ({
    id: piece.id,
    role: 'activity',
    activityType: activityTypeOf(name),
    content,
  });
  if (piece.kind === 'source') return activity('source', { url: piece.url, title: piece.title });
  return activity(piece.name, piece.name === 'output' ? { value: piece.data } : piece.data);
}

function activityTypeOf(name: string): string {
  return `perdure.${name}`;
}

function textOf(value: unknown): string {
  if (typeof value !== 'object' || value === null) return asText(value);
  const text = texts.get(value) ?? asText(value);
  texts.set(value, text);
  return text;
}
