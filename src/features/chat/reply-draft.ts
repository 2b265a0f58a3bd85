import type { Piece, Reply } from './pieces.js';

/** The list of a reply's pieces, while they are being put together. */
export class ReplyDraft {
  readonly reply: Reply;
  #ids = 0;
  #stepIsDue = true;

  constructor(reply: Reply) {
    this.reply = reply;
  }

  /** Unique in the chat, and the same for everyone who folds the log with the same view of it. */
  newId(): string {
    return `${this.reply.id}-${++this.#ids}`;
  }

  /** The next piece begins a step. A step that was left empty is used again. */
  beginStep(): void {
    this.#stepIsDue = this.reply.pieces.at(-1)?.kind !== 'step';
  }

  add<Added extends Piece>(piece: Added): Added {
    if (this.#stepIsDue) this.reply.pieces.push({ kind: 'step' });
    this.#stepIsDue = false;
    this.reply.pieces.push(piece);
    return piece;
  }

  takeBack(pieces: readonly Piece[]): void {
    if (pieces.length > 0) this.reply.pieces = this.reply.pieces.filter((piece) => !pieces.includes(piece));
  }
}
