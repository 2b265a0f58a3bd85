import type { Event } from '@google/adk';
import { asText, isAddress, type Json, type MessagePart, partsOf } from '../adapter.js';

export type Content = NonNullable<Event['content']>;
export type Part = NonNullable<Content['parts']>[number];

export function textOf({ content }: { content?: Content }): string {
  return (content?.parts ?? []).map((part) => (part.thought ? '' : (part.text ?? ''))).join('');
}

export function userContent(input: Json): Content {
  return { role: 'user', parts: partsOf(input)?.map(toPart) ?? [{ text: asText(input) }] };
}

function toPart(part: MessagePart): Part {
  if (part.type === 'text') return { text: part.text };
  // Gemini wants one type, even for an image of which only the address is known.
  const mimeType = part.mediaType === 'image/*' ? 'image/jpeg' : part.mediaType;
  const described = { mimeType, ...(part.filename && { displayName: part.filename }) };
  if (isAddress(part.data)) return { fileData: { ...described, fileUri: part.data } };
  return { inlineData: { ...described, data: part.data } };
}

/** A copy of what the log holds, or will hold, as ADK's own type. */
export function copyAs<Value>(value: unknown): Value {
  return JSON.parse(JSON.stringify(value));
}
