import { asText, isAddress, type Json, type PastTurn, partsOf } from '../adapter.js';

/** What goes before a message, for an outside agent that does not have the conversation. Empty if there is none. */
export function recap(history: readonly PastTurn[]): string {
  const turns = history.map(
    ({ input, output, status }) => `User: ${inWords(input)}\nYou: ${asText(output ?? `(${status})`)}\n\n`,
  );
  return turns.length > 0 ? `The conversation so far:\n\n${turns.join('')}The next message follows.\n\n` : '';
}

/** A file is only named. Its bytes are no use as text, and one that was refused must not be sent with each later turn. */
export function inWords(value: Json): string {
  const parts = partsOf(value);
  if (!parts) return asText(value);
  const lines = parts.map((part) => {
    if (part.type === 'text') return part.text;
    const name = isAddress(part.data) ? part.data : part.filename;
    return `[A file of type ${part.mediaType}${name ? `: ${name}` : ''}]`;
  });
  return lines.join('\n');
}
