import { type BaseMessage, HumanMessage } from '@langchain/core/messages';
import { type MessagePart, PerdureError } from '../adapter.js';
import { humanMessageOf } from '../langgraph/files.js';

/** A prompt's variables are text. So a marker stands for each file, and gives way to the file on the way to the model. */
export class Attachments {
  readonly #files = new Map<string, MessagePart>();
  /** The markers of the turn's own files that no model has been given yet. An earlier turn's may be out of the prompt. */
  readonly #due = new Set<string>();

  /** The parts as text for a prompt. `turn` keeps the markers of different turns apart. */
  textOf(parts: readonly MessagePart[], turn: number, { needed = false } = {}): string {
    const pieces = parts.map((part, index) => {
      if (part.type === 'text') return part.text;
      const marker = `[attachment ${turn}.${index + 1}]`;
      this.#files.set(marker, part);
      if (needed) this.#due.add(marker);
      return marker;
    });
    return pieces.join('\n');
  }

  expand(messages: BaseMessage[]): BaseMessage[] {
    if (this.#files.size === 0) return messages;
    const expanded = messages.map((message) => this.#expandOne(message));
    if (this.#due.size === 0) return expanded;
    throw new PerdureError(
      'invalid_input',
      'The input has a file, but the prompt puts "{input}" in no human message, so the model cannot be given it.',
    );
  }

  #expandOne(message: BaseMessage): BaseMessage {
    if (!HumanMessage.isInstance(message) || typeof message.content !== 'string') return message;
    const pieces = message.content.split(/\n?(\[attachment \d+\.\d+\])\n?/);
    if (!pieces.some((piece) => this.#files.has(piece))) return message;
    for (const piece of pieces) this.#due.delete(piece);
    const said = pieces.filter((piece) => piece.trim() !== '');
    return humanMessageOf(said.map((text) => this.#files.get(text) ?? { type: 'text', text }));
  }
}
