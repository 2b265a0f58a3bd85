import { asText, type PastTurn } from '../adapter.js';

/** What goes before a message, for an outside agent that does not have the conversation. Empty if there is none. */
export function recap(history: readonly PastTurn[]): string {
  const turns = history.map(
    ({ input, output, status }) => `User: ${asText(input)}\nYou: ${asText(output ?? `(${status})`)}\n\n`,
  );
  return turns.length > 0 ? `The conversation so far:\n\n${turns.join('')}The next message follows.\n\n` : '';
}
