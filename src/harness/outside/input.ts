import { asText, isAddress, type Json, type MessagePart, partsOf } from '../adapter.js';

/** An input as parts, between words of Perdure's own. An input that is no list of parts gives one text. */
export function framed(before: string, input: Json, after = ''): MessagePart[] {
  const parts = partsOf(input);
  if (!parts) return [{ type: 'text', text: before + asText(input) + after }];
  return [...textParts(before), ...parts.map(withPlainBase64), ...textParts(after)];
}

function textParts(text: string): MessagePart[] {
  return text ? [{ type: 'text', text }] : [];
}

/** Callers may wrap base64 in lines or use its URL alphabet, which a strict decoder refuses. */
function withPlainBase64(part: MessagePart): MessagePart {
  if (part.type === 'text' || isAddress(part.data)) return part;
  return { ...part, data: Buffer.from(part.data, 'base64').toString('base64') };
}
